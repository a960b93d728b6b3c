"""Switches off each heuristic in turn, and prints what it gains in time and in distortion.

A figure is the run without the heuristic over the run with it, on the case where that is highest
and as a geometric mean over its cases. A heuristic that gains under 5% of time and 0.1% of J on
every case should go. None was tuned to these cases.
"""

import argparse
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from statistics import fmean, geometric_mean
from unittest.mock import patch

import numpy as np
import scipy.sparse

from fastkm import ConstrainedKMeans, KMeans, _kernels
from fastkm._algorithms import plan, presets
from fastkm._algorithms.fit import TRAINING
from fastkm._engine.groups import form_groups

from . import data
from .markdown import heading, line
from .timing import print_setting
from .worker import timed


def standardised(name: str) -> np.ndarray:
    X = data.table(name)
    return (X - X.mean(axis=0)) / X.std(axis=0)


def tailed(n: int, d: int) -> np.ndarray:
    return np.random.default_rng(5).lognormal(0, 1.3, (n, d))


def emerging() -> np.ndarray:
    """Groups on a grid, with the rows that lie farthest from their middles first."""
    rng = np.random.default_rng(5)
    noise = rng.normal(scale=0.25, size=(40_000, 2))
    return (rng.integers(4, size=noise.shape) + noise)[np.argsort(-np.hypot(*noise.T))]


def texts() -> scipy.sparse.csr_array:
    """Short texts on 30 topics, with word frequencies that follow Zipf's law."""
    rng = np.random.default_rng(5)
    words = (rng.zipf(1.2, (8000, 9)) + 61 * rng.integers(30, size=(8000, 1))) % 3000
    return scipy.sparse.csr_array((np.ones(words.size), words.ravel(), 9 * np.arange(8001)))


TABLES: dict[str, tuple[Callable[[], np.ndarray], int]] = {
    "wine": (partial(standardised, "wine"), 7),
    "cancer": (partial(standardised, "breast_cancer"), 4),
    "diabetes": (partial(standardised, "diabetes"), 20),
    "forty": (partial(standardised, "wine"), 40),
    "tail": (partial(tailed, 60_000, 6), 30),
    "colours": (partial(data.patches, 300_000, 1, 1), 24),
    "poster": (lambda: data.patches(500_000, 1, 1) // 4, 24),
    "strips": (partial(data.patches, 60_000, 1, 3), 150),
    "squares": (partial(data.patches, 20_000, 6, 6), 100),
    "groups": (partial(data.simulated, "clustered", 50_000, 3, 60, "float64", 5), 60),
    "apart": (partial(data.simulated, "clustered", 100_000, 40, 12, "float32", 5), 12),
    "wide": (partial(data.simulated, "clustered", 16_000, 300, 400, "float32", 5), 120),
    "map": (partial(data.simulated, "clustered", 100_000, 2, 900, "float64", 5), 400),
    "many": (partial(data.patches, 100_000, 3, 3), 700),
    "broad": (partial(data.patches, 30_000, 10, 10), 64),
    "texts": (texts, 20),
    "crowding": (
        lambda: np.random.default_rng(5).random((80_000, 1)) / np.repeat([[1], [8]], 40_000, 0),
        8,
    ),
    "emerging": (emerging, 16),
    "quads": (partial(data.patches, 400_000, 2, 2), 256),
    "tiles": (partial(data.patches, 150_000, 6, 7), 256),
    "column": (partial(tailed, 400_000, 1), 12),
}
SMALL, WIDE = "wine cancer diabetes", "squares apart wide"
LARGE = f"tail colours strips groups {WIDE}"


def stream(X: np.ndarray, k: int, seed: int, chunk: int = 2000) -> KMeans:
    model = KMeans(k, random_state=seed)
    for start in range(0, len(X), chunk):
        model.partial_fit(X[start : start + chunk])
    return model


def sorted_stream(X: np.ndarray, k: int, seed: int) -> KMeans:
    return stream(X[X[:, 0].argsort()], k, seed)


def fit(X: np.ndarray, k: int, seed: int, **params: object) -> KMeans:
    return KMeans(k, random_state=seed, **params).fit(X)


JOBS = {
    "auto": fit,
    "fast": partial(fit, algorithm="fast"),
    "lloyd": partial(fit, algorithm="lloyd", init="random", n_init=1, max_iter=20, tol=0),
    "lloyd from centres": lambda X, k, seed: fit(X, k, seed, init=X[seed : seed + k], max_iter=20),
    "restarts": partial(fit, algorithm="lloyd", n_init=8, max_iter=10),
    "equal sizes": lambda X, k, seed: ConstrainedKMeans(k, random_state=seed).fit(X),
    "stream": partial(stream, chunk=250),
    "sorted stream": sorted_stream,
}


def setting(name: str, value: object) -> Callable:
    return partial(patch, f"fastkm.{name}", value)


def returning(name: str, value: object) -> Callable:
    return setting(name, lambda *_, **__: value)


def preset(change: Callable[[presets.Preset], presets.Preset]) -> Callable:
    return partial(patch.dict, presets.PRESETS, {n: change(p) for n, p in presets.PRESETS.items()})


@contextmanager
def infinite(set_constant: Callable[[float], float]) -> Iterator[None]:
    before = set_constant(math.inf)
    yield
    set_constant(before)


def groups_of_any_depth(rows: object, labels: object, *rest: object) -> object:
    _kernels.active.RowGroups(labels, 1, 64, np.empty(1, np.intp)).note_depths()  # knows of none
    return form_groups(rows, labels, *rest)


# The jobs, the tables, and what switches the heuristic off.
HEURISTICS: dict[str, tuple[str, str, Callable]] = {
    "Byte codes": ("lloyd, auto", WIDE, returning("_runtime.cost.saved_by_bytes", -math.inf)),
    "Horizons": (
        "lloyd, auto",
        f"{SMALL} tail colours groups",
        partial(infinite, _kernels.active.set_horizons),
    ),
    "Tiny tables without bounds": (
        "lloyd, auto",
        "wine",
        returning("_runtime.cost.is_tiny", False),
    ),
    "Row groups": ("lloyd", LARGE, returning("_runtime.cost.groups_pay", False)),
    "Groups by depth": (
        "lloyd, auto",
        "strips squares many",
        setting("_engine.local.form_groups", groups_of_any_depth),
    ),
    "Groups by coarse cluster": (
        "lloyd",
        "strips squares many",
        setting("_engine.groups.CLUSTERS_PER_COARSE", 1 << 30),
    ),
    "Pivots": ("lloyd, fast", "strips map", setting("_engine.packing.PIVOT_GAIN", math.inf)),
    "Restarts and swaps for few clusters": (
        "auto",
        f"{SMALL} tail apart",
        setting("_algorithms.plan.MOST_CLUSTERS", 0),
    ),
    "Restarts side by side": (
        "restarts",
        f"{SMALL} texts",
        returning("_runtime.parallel.suits_one_thread_each", False),
    ),
    "Deduplication": (
        "auto, lloyd from centres",
        "poster",
        returning("_algorithms.fit.deduplicated", None),
    ),
    "Approximate training": (
        "fast, auto",
        WIDE,
        setting("_data.dense.DenseRows.approximated", lambda rows: rows),
    ),
    "Inexact labels in a search of all rows": (
        "auto",
        "squares wide",
        setting("_algorithms.plan.APPROXIMATE_WORK", math.inf),
    ),
    "Trained rows grouped at once": (
        "fast, auto",
        "squares wide tiles",
        setting("_engine.assignment.Assignment.is_trained", property(lambda _: 0, lambda *_: None)),
    ),
    "A share of the drift": ("fast, auto", WIDE, returning("_engine.local.drift_share", 1)),
    "Over-relaxation": (
        "auto",
        f"{SMALL} {LARGE}",
        preset(lambda p: p._replace(stop=p.stop._replace(relaxation=1))),
    ),
    "Seeds pulled to the mean": (
        "auto",
        "texts wide",
        returning("_algorithms.fit.pull_to_mean", 0),
    ),
    "Centres on far rows": (
        "auto",
        f"{SMALL} tail wide",
        setting("_algorithms.breathing.MOST_FAR_ROWS", 0),
    ),
    "Trials in integers": ("auto", SMALL, partial(infinite, _kernels.active.set_coarse)),
    "Momentum in trials": ("auto", SMALL, setting("_algorithms.evolution.MOMENTUM", 0)),
    "Momentum in training": (
        "fast",
        LARGE,
        setting("_algorithms.fit.TRAINING", TRAINING._replace(relaxation=1.9, momentum=0)),
    ),
    "Hartigan moves in a search": ("auto", "forty", setting("_algorithms.hartigan.MOST_CYCLES", 0)),
    "Plain clusters end the search": (
        "auto",
        "groups apart",
        returning("_algorithms.breathing.is_clear", False),
    ),
    "A gain extends the search": (
        "auto",
        f"{SMALL} tail groups wide",
        preset(lambda p: p._replace(extending_gain=1)),
    ),
    "A small gain ends a quick search": (
        "fast",
        "quads",
        preset(lambda p: p._replace(ending_gain=-math.inf)),
    ),
    "A second search on all rows": (
        "auto",
        "squares wide",
        setting("_algorithms.plan.FEW_ROWS", 0),
    ),
    "Larger coresets of narrow rows": (
        "auto",
        "colours groups",
        setting("_algorithms.plan.NARROW", 0),
    ),
    "More training on wide rows": ("fast", "broad", setting("_algorithms.plan.WIDE", math.inf)),
    "Centres sorted early": ("fast, auto", LARGE, setting("_algorithms.fit.in_order", lambda c: c)),
    "Two levels": ("fast", "many", setting("_algorithms.plan.FEWEST_FOR_TWO_LEVELS", math.inf)),
    "Prices corrected on a sample": (
        "equal sizes",
        "apart colours",
        setting("_engine.limited.FAR_MORE", math.inf),
    ),
    "Bins in one column": ("auto", "column", setting("_algorithms.optimal_1d.MIN_BINS", 1 << 30)),
    "Centres lag in a stream": (
        "stream",
        "wide tiles",
        returning("_streaming.stream._tolerance", 0),
    ),
    "Drift in J": ("sorted stream", "tail groups", returning("_streaming.drift._has_changed", 0)),
    "Drift in spreads": ("stream", "emerging", returning("_streaming.drift.is_worth_checking", 0)),
    "A search after J has risen": (
        "stream",
        "quads",
        setting("_streaming.drift.RISE", math.inf),
    ),
    "Drift in shares": (
        "stream",
        "crowding",
        returning("_streaming.drift._is_unlike", 0),
    ),
}


@cache
def load(table: str) -> tuple[np.ndarray, int]:
    make, k = TABLES[table]
    return make(), k


def gains(job: str, table: str, off: Callable, budget: float) -> tuple[float, float]:
    """Time and J without the heuristic over those with it, in turns, for as many seeds as fit."""
    X, k = load(table)
    seconds, distortions = ([], []), ([], [])
    while len(seconds[0]) < 3 or (sum(seconds[0]) < budget and len(seconds[0]) < 200):
        seed = len(seconds[0])
        for without in (0, 1) if seed % 2 else (1, 0):
            with ExitStack() as stack:
                if without:
                    stack.enter_context(off())
                plan.make_plan.cache_clear()
                took, model = timed(JOBS[job], X, k, seed)
            seconds[without].append(took)
            distortions[without].append(-model.score(X))
    return float(np.median(np.divide(*seconds[::-1]))), fmean(distortions[1]) / fmean(
        distortions[0]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="words in the names of the heuristics to measure")
    parser.add_argument("--budget", type=float, default=0.2, help="seconds of seeds for a case")
    options = parser.parse_args()
    print_setting()
    heading("Heuristic", "Time, at most", "Mean", "J, at most", "Mean")
    for name, (jobs, tables, off) in HEURISTICS.items():
        if options.names and not any(word in name for word in options.names):
            continue
        cases = [(job, table) for job in jobs.split(", ") for table in tables.split()]
        found = [gains(*case, off, options.budget) for case in cases]
        cells = []
        for ratios, digits in zip(zip(*found, strict=True), (0, 2), strict=True):
            job, table = cases[np.argmax(ratios)]
            where = f" ({table}, {job})" if round(max(ratios) - 1, digits + 2) > 0 else ""
            cells += [f"{max(ratios) - 1:+.{digits}%}{where}"]
            cells += [f"{geometric_mean(ratios) - 1:+.{digits}%}"]
        line(name, *cells)


if __name__ == "__main__":
    main()
