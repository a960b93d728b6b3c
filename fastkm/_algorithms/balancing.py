"""Searches among clusterings of limited size, which have optima of their own."""

from itertools import batched

import numpy as np

from .._data import Rows, Source
from .._engine.limited import LimitedAssignment, Limits
from .._engine.lloyd import StoppingRule, lloyd
from .._engine.local import LocalAssignment
from .._runtime import parallel
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from .sampling import sample
from .seeding import kmeans_plusplus

STOP = StoppingRule(max_iter=12, tol=1e-4, relaxation=1.7)
SIDE_BY_SIDE = 4  # tries; more use more threads, and build less on each other
FEW_ROWS = 24  # for each cluster, that give the first prices
FAR_OFF = 1 / 4  # share of the rows beyond the limits, from which centres first settle on those
RESTARTS = 1 / 3  # of the tries; the rest move one centre of the best so far


def balance(
    rows: Rows, centers: Array, limits: Limits, tries: int, rng: RandomGenerator
) -> LimitedAssignment:
    centers = matched(rows, centers, limits)
    earlier = _on_few_rows(rows, centers, limits, rng)
    best = _settled(rows, earlier.centers if earlier else centers, limits, earlier)
    alone = rows.on_one_thread()
    for attempts in batched(range(1, tries), SIDE_BY_SIDE, strict=False):
        starts = [_proposal(best, attempt < RESTARTS * tries, rng) for attempt in attempts]
        found = parallel.run(_settled, [(alone, start, limits) for start in starts], rows.threads)
        best = min(best, *found, key=lambda each: each.inertia)
    return best


def _on_few_rows(
    rows: Rows, centers: Array, limits: Limits, rng: RandomGenerator
) -> LimitedAssignment | None:
    """A rough start, since each row that must move is a search."""
    if (few := sample(rows, FEW_ROWS * len(centers), rng)) is rows:
        return None
    sizes = LocalAssignment(rows, centers, reused=False).sums.weights
    sizes *= limits.total_load(rows.n) / rows.total_weight
    is_far = (sizes - limits.most).clip(0).sum() > FAR_OFF * sizes.sum()
    return (_settled if is_far else LimitedAssignment)(few, centers, on_sample(limits, few, rows))


def on_sample(limits: Limits, part: Rows, rows: Source) -> Limits:
    """The same limits, where the weights of a sample stand for the loads of all rows."""
    assert part.weights is not None
    return limits._replace(loads=part.weights * (limits.total_load(rows.n) / part.total_weight))


def _proposal(best: LimitedAssignment, afresh: bool, rng: RandomGenerator) -> Array:
    rows, centers = best.rows, best.centers.copy()
    if afresh:
        return matched(rows, rows.take(kmeans_plusplus(rows, len(centers), rng)), best.limits)
    centers[rng.below(len(centers))] = rows.take(rows.draw(1, rng))[0]
    return centers


def matched(rows: Rows, centers: Array, limits: Limits) -> Array:
    """The centres in such an order that the larger clusters have the larger limits."""
    if limits.are_alike:
        return centers
    sizes = LocalAssignment(rows, centers, reused=False).sums.weights
    ranks = np.lexsort((limits.least, limits.most + limits.least)).argsort()
    order: Array = sizes.argsort(kind="stable").take(ranks)
    return centers.take(order, axis=0)


def _settled(
    rows: Rows, centers: Array, limits: Limits, earlier: LimitedAssignment | None = None
) -> LimitedAssignment:
    assignment = LimitedAssignment(rows, centers, limits, earlier)
    lloyd(assignment, STOP._replace(max_iter=2, relaxation=1))  # these moves are long
    lloyd(assignment, STOP)
    return assignment
