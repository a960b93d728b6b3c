"""Scores for each K other than the elbow's. Higher is better."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._algorithms.sampling import WORTH_SAMPLING, sample
from .._data import Source, as_rows
from .._data.rows import are_counts
from .._engine import nearest
from .._engine.dispatch import assign
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from . import curve
from .dip_rows import values
from .silhouette import silhouettes
from .verdict import RUNNERS_UP, Verdict

SILHOUETTE_ROWS = 5000  # exact up to here and sampled above; the time grows with its square
GAP_ROWS = 2048  # in a reference set; more is slower, and matters only for K in the hundreds
GAP_AXES = 1024  # at most: finding more would keep Ctrl-C waiting
GAP_REFERENCES = 10  # more steadies the gap's standard error
CLEAR_LEAD = 0.05  # of the scores' range, over the next peak


class Fits(NamedTuple):
    """The clusterings to be scored."""

    rows: Source
    ks: list[int]
    centers: Sequence[Array]
    distortions: Array


def calinski_harabasz(fits: Fits, rng: RandomGenerator) -> Verdict:
    """Variance between clusters over variance within them (Calinski and Harabasz, 1974)."""
    ks, n = np.array(fits.ks), fits.rows.observations
    spread = curve.centred(assign(fits.rows, fits.rows.first())).inertia / fits.rows.total_weight
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = (spread / fits.distortions - 1) * (n - ks) / (ks - 1)
    return highest("Calinski-Harabasz", fits.ks, np.where((ks > 1) & (ks < n), scores, np.nan))


def bic(fits: Fits, rng: RandomGenerator) -> Verdict:
    """Log-likelihood under round Gaussians of one variance, less log(n) / 2 a parameter."""
    ks, n, d = np.array(fits.ks), fits.rows.observations, fits.rows.n_features
    shares = (assign(fits.rows, c).sums.weights / fits.rows.total_weight for c in fits.centers)
    entropies = np.fromiter(map(_entropy, shares), float)
    with np.errstate(divide="ignore", invalid="ignore"):
        variances = fits.distortions * n / ((n - ks) * d)
        likelihoods = -n * (entropies + d / 2 * np.log(2 * np.pi * variances)) - (n - ks) * d / 2
    scores = np.where(ks < n, likelihoods - ks * (d + 1) / 2 * math.log(n), np.nan)
    return _one_is_none(highest("BIC", fits.ks, scores), "BIC")


def _entropy(shares: Array) -> float:
    shares = shares.compress(shares > 0)
    return -float(shares @ np.log(shares))


def silhouette(fits: Fits, rng: RandomGenerator) -> Verdict:
    """The mean over rows of how much nearer their own cluster is (Rousseeuw, 1987)."""
    rows = sample(fits.rows, SILHOUETTE_ROWS // WORTH_SAMPLING, rng)
    weights = np.ones(rows.n) if rows.weights is None else rows.weights
    # What a row leaves out of its own cluster: one of its copies, or its whole weight.
    selves = np.ones(rows.n) if rows.n == fits.rows.n and are_counts(weights) else weights
    scores = np.full(len(fits.ks), np.nan)
    for i, centers in enumerate(fits.centers):
        labels = nearest.labels(rows, centers)
        if 1 < np.count_nonzero(np.bincount(labels, weights)) < rows.observations:
            scores[i] = weights @ silhouettes(rows, labels, weights, selves) / weights.sum()
    return highest("silhouette", fits.ks, scores)


def gap(fits: Fits, rng: RandomGenerator) -> Verdict:
    """How far log J lies below that of uniform rows (Tibshirani, Walther and Hastie, 2001).

    The choice is the least K within a standard error of the largest gap. The paper's rule, which
    stops at the first K that the next does not beat, stops far too soon among many clusters.
    """
    points, weights = values(sample(fits.rows, GAP_ROWS, rng))
    points = points - np.average(points, axis=0, weights=weights)
    sides = _principal_box(points)
    n = max(round(min(fits.rows.observations, GAP_ROWS)), min(4 * fits.ks[-1], fits.rows.n))
    ks = [k for k in fits.ks if k < n]
    references = np.zeros((GAP_REFERENCES, len(fits.ks)))
    for distortions in references if ks else ():
        box = as_rows(rng.numpy.random((n, len(sides))) * sides, None, fits.rows.threads)
        traced = curve.trace(box, ks, rng)
        distortions[: len(ks)] = [traced[k].inertia / n for k in ks]
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.log(np.where(references > 0, references, np.nan))
        scores = logs.mean(axis=0) - np.log(fits.distortions)
    errors = logs.std(axis=0) * math.sqrt(1 + 1 / GAP_REFERENCES)
    return _one_is_none(highest("gap", fits.ks, scores, errors), "gap")


def _principal_box(points: Array) -> Array:
    """The sides of centred points' box on their principal axes, in steps that Ctrl-C can part."""
    scale = np.abs(points).max() or 1.0
    points = points / scale
    if points.shape[1] <= min(len(points), GAP_AXES):
        axes = np.linalg.eigh(points.T @ points)[1]
    else:
        some = points[:: -(-len(points) // GAP_AXES)]
        squares, vectors = np.linalg.eigh(some @ some.T)
        kept = squares >= 1e-12 * squares[-1]
        lengths = np.sqrt(squares[kept].clip(1e-300))
        axes = some.T @ vectors[:, kept] / lengths
    sides: Array = np.ptp(points @ axes, axis=0)[::-1] * scale
    return sides


BY_NAME = {
    "calinski_harabasz": calinski_harabasz,
    "bic": bic,
    "silhouette": silhouette,
    "gap": gap,
}


def highest(name: str, ks: list[int], scores: Array, errors: Array | None = None) -> Verdict:
    """The least K with the highest score, or within an error of it. NaN never wins."""
    if np.isnan(scores).all():
        sentence = f"Range too short: the {name} score is not defined for any of these K."
        return Verdict("range too short", None, ks[-1], scores, (), False, sentence)
    ranked = np.where(np.isnan(scores), -np.inf, scores)
    top = int(ranked.argmax())
    best = int((scores >= ranked[top] - (0 if errors is None else errors[top])).argmax())
    padded = np.concatenate([[-np.inf], ranked, [-np.inf]])
    is_peak = (ranked > padded[:-2]) & (ranked >= padded[2:])
    others = [i for i in np.lexsort((-ranked, ~is_peak)) if i != best and ranked[i] > -np.inf]
    finite = scores[np.isfinite(scores)]
    bar = ranked[best] - CLEAR_LEAD * (np.ptp(finite) if len(finite) else 0)
    rivals = [ks[i] for i in others if is_peak[i] and i != top and ranked[i] >= bar]
    at_end = best == len(ks) - 1
    sentence = f"The {name} score picks K = {ks[best]}"
    if at_end:
        sentence += ", the last that was swept: a larger K may score higher."
    else:
        sentence += f", but K = {rivals[0]} comes close." if rivals else ", with no close rival."
    runners_up = tuple(ks[i] for i in others if is_peak[i])[:RUNNERS_UP]
    return Verdict(
        "found", ks[best], ks[best], scores, runners_up, not (at_end or rivals), sentence
    )


def _one_is_none(verdict: Verdict, name: str) -> Verdict:
    if verdict.best_k != 1 or len(verdict.scores) == 1:
        return verdict
    sentence = f"No structure: the {name} score prefers a single cluster."
    return verdict._replace(outcome="no structure", best_k=None, sentence=sentence)
