"""Pictures of a sweep and of a clustering."""

from typing import Any

import numpy as np
lazy from matplotlib import colormaps, colors, pyplot
lazy from matplotlib.axes import Axes
lazy from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from .._algorithms.sampling import coreset
from .._data import Rows, Source
from .._data.frames import as_frame
from .._engine import nearest
from .._runtime.errors import plain
from .._runtime.random import generator
from .._runtime.types import Array

MOST_DOTS = 20_000  # more draws slowly, and shows no more
MOST_VALUES = 1 << 24  # in the rows that are drawn: fewer dots where rows are wide
COVARIED_COLUMNS = 128  # up to which their covariance matrix is the quicker way to the axes
FEWEST_DOTS = 30  # for each cluster, so that small ones stay visible
MOST_NUMBERED = 30  # above this many centres, numbers would hide the rows
INK, ACCENT, MUTED = "#1f4e79", "#d1495b", "#7a7a7a"


def draw_curve(result: Any, ax: Axes | None = None) -> Axes:
    """Draw a sweep result's distortion against K, and mark the chosen K and the runners-up."""
    ax = _axes(ax)
    ks, distortions = result.ks, result.distortions
    ax.plot(ks, distortions, "o-", color=INK, markersize=3 if len(ks) <= 60 else 0)
    if result.best_k is not None:
        word = "elbow" if result.criterion == "elbow" else "best"
        ax.axvline(result.best_k, color=ACCENT, linewidth=0.8, linestyle=":")
        best = distortions[ks == result.best_k]
        ax.plot(result.best_k, best, "o", color=ACCENT, ms=9, label=f"{word}: K = {result.best_k}")
        if result.runners_up:
            at = np.isin(ks, result.runners_up)
            ax.plot(ks[at], distortions[at], "o", color=ACCENT, ms=9, mfc="none", label="runner-up")
        ax.legend(frameon=False, loc="upper right")
    if distortions[0] > 10 * distortions[-1] > 0:  # the elbow is a bend in log J
        ax.set_yscale("log")
        if distortions[0] < 1000 * distortions[-1]:
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.yaxis.set_minor_formatter(NullFormatter())
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    ax.set(xlabel="Number of clusters, K", ylabel="Distortion, J")
    by = "" if result.criterion == "elbow" else f" by {plain(result.criterion)}"
    found = f"{'Best K' if by else 'Elbow'} found"
    title = result.verdict.capitalize() if result.best_k is None else found
    ax.set_title(title + by, parse_math=False, usetex=False)
    if np.isfinite(result.scores).any():
        beside = ax.twinx()
        beside.plot(ks, result.scores, ".--", color=MUTED, linewidth=0.9)
        low, high = beside.get_ylim()
        if not by:  # so that the wobbles of a curve without an elbow look as small as they are
            low, high = 0, max(high, 3)
        beside.set_ylim(low, high + (high - low) / 3)  # room for the legend
        name = plain(result.criterion) if by else "Sharpness of the bend"
        beside.set_ylabel(name, color=MUTED, parse_math=False, usetex=False)
        beside.tick_params(axis="y", colors=MUTED)
        ax.set_zorder(beside.get_zorder() + 1)
        ax.patch.set_visible(False)
    return ax


def draw_clusters(source: Source, centers: Array, X: Any, ax: Axes | None = None) -> Axes:
    """Draw the rows of X in the colours of their nearest centres, and the centres."""
    rng, most = np.random.default_rng(0), min(MOST_DOTS, MOST_VALUES // source.d)
    with source:
        local = isinstance(source, Rows)
        rows = source.local() if local else coreset(source, most, len(centers), generator(0))
        labels = nearest.labels(rows, centers)
        shown = _thin(labels, most, rng)
        points, labels = rows.take(shown).astype(np.float64, copy=False), labels[shown]
    if rows.spherical:  # a direction lies beyond its rows, so it is drawn as long as their mean
        cosines = np.bincount(labels, np.vecdot(points, centers[labels]), len(centers))
        sizes = np.bincount(labels, minlength=len(centers))
        centers = centers * np.where(sizes, cosines / np.maximum(sizes, 1), 1)[:, None]
    frame = as_frame(X)
    names = [f"x{j}" for j in range(min(rows.n_features, 2))] if frame is None else frame.columns
    if rows.n_features == 1:
        points = np.column_stack([points, labels + rng.uniform(-0.3, 0.3, len(labels))])
        centers, names = np.column_stack([centers, np.arange(len(centers))]), [*names, "cluster"]
    elif rows.n_features > 2:
        points, centers, names = _on_principal_axes(points, centers, rng)

    ax = _axes(ax)
    colours = _colours(len(centers))
    size = float(np.clip(12_000 / len(points), 2, 20))
    x, y = points.T
    ax.scatter(x, y, s=size, c=colours[labels], alpha=0.7, linewidths=0, rasterized=True)
    numbered = len(centers) <= MOST_NUMBERED
    x, y = centers.T
    ax.scatter(x, y, s=130 if numbered else 12, c="white", edgecolors="black", linewidths=0.8)
    for i, (x, y) in enumerate(centers if numbered else ()):
        ax.text(x, y, str(i), ha="center", va="center_baseline", fontsize=7, color="black")
    if rows.n_features == 1:
        ax.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.set_xlabel(plain(names[0]), parse_math=False, usetex=False)
    ax.set_ylabel(plain(names[1]), parse_math=False, usetex=False)
    part = f", {len(shown):,} of {source.n:,} rows" if len(shown) < source.n else ""
    ax.set_title(f"K = {len(centers)}{part}")
    return ax


def _axes(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    try:
        return pyplot.subplots(layout="constrained")[1]
    except ImportError as error:
        raise ImportError(
            'Plots need matplotlib, which is in fastkm\'s "plot" extra: run '
            'pip install ".[plot]" in a checkout, or pip install matplotlib.'
        ) from error


def _thin(labels: Array, most: int, rng: np.random.Generator) -> Array:
    """About `most` rows, in random order, and some from every cluster."""
    sizes = np.maximum(np.bincount(labels), 1)
    floor = min(FEWEST_DOTS, most / len(sizes))
    odds = np.maximum(most / len(labels), floor / sizes)
    return rng.permutation(np.flatnonzero(rng.random(len(labels)) < odds[labels]))


def _on_principal_axes(
    points: Array, centers: Array, rng: np.random.Generator
) -> tuple[Array, Array, list[str]]:
    origin, d = points.mean(axis=0), points.shape[1]
    points = reduced = points - origin
    if d <= COVARIED_COLUMNS:
        basis = np.eye(d)
    else:  # subspace iteration, because a covariance matrix would not fit for very wide rows
        basis = rng.normal(size=(d, 12))
        for _ in range(5):
            basis = np.linalg.qr(points.T @ (points @ basis))[0]
        reduced = points @ basis
    variances, turns = np.linalg.eigh(reduced.T @ reduced)
    axes = basis @ turns[:, :-3:-1]
    shares = np.abs(variances[:-3:-1]) / (np.vdot(points, points) or 1)
    names = [f"Principal axis {i + 1} ({share:.0%} of variance)" for i, share in enumerate(shares)]
    return points @ axes, (centers - origin) @ axes, names


def _colours(k: int) -> Array:
    """Hues a golden angle apart, so that clusters with near numbers differ most."""
    i = np.arange(k)
    if k <= 10:
        return np.asarray(colormaps["tab10"](i))
    shades = np.column_stack([(0.58 + 0.382 * i) % 1, 0.8 - 0.3 * (i % 2), 0.9 - 0.15 * (i % 3)])
    return np.asarray(colors.hsv_to_rgb(shades))
