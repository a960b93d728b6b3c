"""A clustering for each K, each made from its neighbours'."""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from . import _fit
from ._data import Assignment, Partition, Rows, Source, assign
from ._fit import Solution
from ._lloyd import Outcome, StoppingRule, lloyd, refill
from ._order import number_in_order
from ._progress import Progress
from ._search import grow, shrink
from ._settings import Settings
from ._types import Array, Luck

# After each step along the curve. It can be short, because the next steps go on settling.
ROUGH = StoppingRule(max_iter=5, tol=1e-4, stride=1.5)
WORTH_A_PASS = 2e-3  # share of the inertia that it must gain; less gives a lower curve, later
DETOUR = 1.01  # the way down carries on while it is at most this much worse than the way up


class Point(NamedTuple):
    centers: Array
    inertia: float


Curve = dict[int, Point]


def centred[A: Assignment](partition: A) -> A:
    """The same partition, after its centres have moved to their means."""
    partition.move(partition.tally.means(partition.centers))
    return partition


def resize(partition: Partition, k: int, rng: Luck, stop: StoppingRule = ROUGH) -> Partition:
    """Split clusters or remove centres until there are k, letting them settle on the way."""
    while (now := len(partition.centers)) != k:
        if now < k:
            partition = grow(partition, min(k - now, now), rng)
        else:
            partition = shrink(partition, min(now - k, now // 2), rng)
        lloyd(partition, stop)
    return partition


def trace(rows: Rows, ks: list[int], rng: Luck, stop: StoppingRule = ROUGH) -> Curve:
    """Go up through `ks` and down again, keeping the better clustering at each."""
    curve: Curve = {}
    partition = centred(Partition(rows, rows.first()))
    for k in ks:
        partition = resize(partition, k, rng, stop)
        curve[k] = Point(partition.centers, partition.inertia)
    for k in ks[-2::-1]:
        partition = resize(partition, k, rng, stop)
        inertia = partition.inertia
        if inertia < curve[k].inertia:
            curve[k] = Point(partition.centers, inertia)
        elif inertia > DETOUR * curve[k].inertia:
            partition = Partition(rows, curve[k].centers)
    return curve


def finish(
    rows: Source,
    starts: Iterable[tuple[Array, bool]],
    settings: Settings,
    rng: Luck,
    progress: Progress,
) -> Iterator[Solution]:
    """A solution on all rows from each start, one at a time, with an inertia that never rises.

    A start is some centres, and whether they have to converge.
    """
    before: Point | None = None
    exact = rows.n_features == 1 and isinstance(rows, Rows)  # one column has an exact solver
    for centers, converge in starts:
        k = len(centers)
        stop = progress.phase(f"sweep: K={k}", settings.stop)
        if settings.algorithm == "fast" and not converge:
            stop = stop._replace(max_iter=0)
        # Sorted now, the labels of all rows seldom need renumbering.
        solution = _settle(assign(rows, centers[centers[:, 0].argsort()]), stop, converge)
        if is_thorough(settings) or exact:
            alone = _fit.fit(rows, settings._replace(k=k, random_state=rng, verbose=False))
            solution = min(solution, alone, key=lambda found: found.inertia)
        if before and solution.inertia > before.inertia:
            # Adding centres cannot raise the inertia, except by rounding in its sum.
            stop = stop._replace(max_iter=max(stop.max_iter, 1))
            solution = _settle(_extend(rows, before.centers, k, rng), stop, converge)
            solution = solution._replace(inertia=min(solution.inertia, before.inertia))
        before = Point(solution.centers, solution.inertia)
        yield solution


def is_thorough(settings: Settings) -> bool:
    """Whether the caller asked for a way of fitting that neighbours cannot stand in for."""
    usual = settings.algorithm in ("auto", "fast") and settings.init == "k-means++"
    return not usual or settings.n_init is not None


def _extend(rows: Source, centers: Array, k: int, rng: Luck) -> Assignment:
    """The partition by these centres and more, k in all."""
    if isinstance(rows, Rows):
        return resize(Partition(rows, centers), k, rng)
    partition = assign(rows, np.resize(centers, (k, rows.d)))
    refill(partition)  # splitting needs the labels here; repeated centres go to the farthest rows
    return partition


def _settle(partition: Assignment, stop: StoppingRule, converge: bool) -> Solution:
    """Iterate until the rule is met or, unless it has to be, until little is gained."""
    outcome, before = Outcome(0, converged=False), math.inf
    while not outcome.converged and partition.inertia < before * (1 - WORTH_A_PASS):
        before, left = partition.inertia, stop.max_iter - outcome.n_iter
        more = lloyd(partition, stop._replace(max_iter=left if converge else min(left, 1)))
        outcome = Outcome(outcome.n_iter + more.n_iter, more.converged)
    if not converge:
        stop = stop._replace(max_iter=min(stop.max_iter, outcome.n_iter + 1))
    partition.rows.check_centers(partition.centers)
    return Solution.of(partition, number_in_order(partition, outcome, stop))
