"""A clustering for each K, each made from its neighbours'."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from .._algorithms import fit
from .._algorithms.breathing import grow, shrink
from .._algorithms.settings import Settings
from .._algorithms.solution import Solution, finish
from .._data import Rows, Source
from .._engine.assignment import Assignment
from .._engine.dispatch import assign
from .._engine.lloyd import Outcome, StoppingRule, lloyd, refill
from .._engine.local import LocalAssignment
from .._runtime.progress import Progress
from .._runtime.random import RandomGenerator
from .._runtime.types import Array

# After each step along the curve. It can be short, because the next steps go on settling.
ROUGH = StoppingRule(max_iter=5, tol=1e-4, relaxation=1.5)
NEAR_ENOUGH = 3e-4  # share of the inertia left to gain; less gives a lower curve, later
RELAXATION = 1.8


class Point(NamedTuple):
    centers: Array
    inertia: float


Curve = dict[int, Point]


def centred[A: Assignment](assignment: A) -> A:
    """The same assignment, after its centres have moved to their means."""
    assignment.move(assignment.sums.means(assignment.centers))
    return assignment


def resize(
    assignment: LocalAssignment, k: int, rng: RandomGenerator, stop: StoppingRule = ROUGH
) -> LocalAssignment:
    """Split clusters or remove centres until there are k, letting them settle on the way."""
    while (now := len(assignment.centers)) != k:
        if now < k:
            assignment = grow(assignment, min(k - now, now), rng)
        else:
            assignment = shrink(assignment, min(now - k, now // 2), rng)
        lloyd(assignment, stop)
    return assignment


def trace(rows: Rows, ks: list[int], rng: RandomGenerator, stop: StoppingRule = ROUGH) -> Curve:
    """Go up through `ks` and down again, keeping the better clustering at each."""
    curve: Curve = {}
    assignment = centred(LocalAssignment(rows, rows.first()))
    for k in ks:
        assignment = resize(assignment, k, rng, stop)
        curve[k] = Point(assignment.centers, assignment.inertia)
    for k in ks[-2::-1]:
        assignment = resize(assignment, k, rng, stop)
        inertia = assignment.inertia
        if inertia < curve[k].inertia:
            curve[k] = Point(assignment.centers, inertia)
        else:
            assignment = LocalAssignment(rows, curve[k].centers)
    return curve


def solutions(
    rows: Source,
    starts: Iterable[tuple[Array, bool]],
    settings: Settings,
    rng: RandomGenerator,
    progress: Progress,
) -> Iterator[Solution]:
    """A solution on all rows from each start, one at a time, with an inertia that never rises.

    A start is some centres, and whether they have to converge.
    """
    before: Point | None = None
    exact = rows.n_features == 1 and isinstance(rows, Rows)  # one column has an exact solver
    for centers, converge in starts:
        k = len(centers)
        stop = settings.stop.shown(progress, f"sweep: K={k}")
        if settings.algorithm == "fast" and not converge:
            stop = stop._replace(max_iter=0)
        # Sorted now, the labels of all rows seldom need renumbering.
        solution = _settle(
            assign(rows, centers[centers[:, 0].argsort()], trim=settings.trim), stop, converge
        )
        if is_thorough(settings) or exact:
            alone = fit.fit(rows, settings._replace(k=k, random_state=rng, verbose=False))
            solution = min(solution, alone, key=lambda found: found.inertia)
        if before and solution.inertia > before.inertia:
            # Adding centres cannot raise the inertia, except by rounding in its sum.
            stop = stop._replace(max_iter=max(stop.max_iter, 1))
            solution = _settle(_extend(rows, before.centers, k, settings.trim, rng), stop, converge)
            solution = solution._replace(inertia=min(solution.inertia, before.inertia))
        before = Point(solution.centers, solution.inertia)
        yield solution


def is_thorough(settings: Settings) -> bool:
    """Whether the caller asked for a way of fitting that neighbours cannot stand in for."""
    usual = settings.algorithm in ("auto", "fast") and settings.init == "k-means++"
    return not usual or settings.n_init is not None


def _extend(rows: Source, centers: Array, k: int, trim: float, rng: RandomGenerator) -> Assignment:
    """The assignment by these centres and more, k in all."""
    if isinstance(rows, Rows) and not trim:
        return resize(LocalAssignment(rows, centers), k, rng)
    assignment = assign(rows, np.resize(centers, (k, rows.d)), trim=trim)
    refill(assignment)  # splitting needs the labels here; repeated centres go to the farthest rows
    return assignment


def _settle(assignment: Assignment, stop: StoppingRule, converge: bool) -> Solution:
    """Iterate until the rule is met or, unless it has to be, until little is left to gain."""
    assignment.history = []
    n_iter = 0 if converge else _approach(assignment, stop)
    left = stop.max_iter - n_iter
    more = lloyd(assignment, stop._replace(max_iter=left if converge else min(left, 1)))
    outcome = Outcome(n_iter + more.n_iter, more.converged)
    if not converge:
        stop = stop._replace(max_iter=min(stop.max_iter, outcome.n_iter + 1))
    return finish(assignment, outcome, stop, renumber=True)


def _approach(assignment: Assignment, stop: StoppingRule) -> int:
    """Over-relax while the gains, as a geometric series, add up to much. Return the iterations."""
    n_iter, inertia, last = 0, assignment.inertia, 0.0
    while n_iter + 2 < stop.max_iter:
        outcome = lloyd(assignment, stop._replace(max_iter=2, relaxation=RELAXATION))
        n_iter += outcome.n_iter
        before, inertia = inertia, assignment.inertia
        gain = before - inertia
        # What is left is gain² / (last - gain), where gains shrink by at least a fiftieth.
        if outcome.converged or gain**2 <= NEAR_ENOUGH * inertia * max(last - gain, gain / 50):
            break
        last = gain
    return n_iter
