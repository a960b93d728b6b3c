"""The one Lloyd loop."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._runtime.progress import Progress
from .assignment import Assignment


class StoppingRule(NamedTuple):
    max_iter: int
    tol: float  # see `_is_negligible`
    watch: Callable[[float], None] | None = None  # told J after each iteration
    relaxation: float = 1  # above one, centres overshoot their means, which converges sooner
    momentum: float = 0  # with that, the share of its last step that a centre takes again

    def shown(self, progress: Progress, phase: str) -> StoppingRule:
        """The same rule, with its iterations reporting to a progress bar."""
        return self._replace(watch=watch) if (watch := progress.phase(phase)) else self


class Outcome(NamedTuple):
    n_iter: int
    converged: bool


def lloyd(assignment: Assignment, stop: StoppingRule) -> Outcome:
    """Move every centre to its rows' mean and assign every row, until the rule is met."""
    refill(assignment)
    for n_iter in range(1, stop.max_iter + 1):
        converged = _iterate(assignment, stop, is_last=n_iter == stop.max_iter)
        if assignment.history is not None:
            assignment.history.append(assignment.inertia / assignment.sums.weight)
        if stop.watch:
            stop.watch(assignment.inertia / assignment.sums.weight)
        if converged:
            return Outcome(n_iter, converged=True)
    return Outcome(stop.max_iter, converged=False)


def _iterate(assignment: Assignment, stop: StoppingRule, is_last: bool) -> bool:
    """One iteration; return whether it met the rule."""
    centers, shift = assignment.sums.advance(assignment.centers, stop.relaxation, stop.momentum)
    if assignment.rows.spherical and _is_perfect(assignment):
        return True
    settled = shift == 0 or (stop.tol > 0 and _is_negligible(assignment, shift, stop.tol))
    if stop.relaxation == 1 and (settled or is_last) and assignment.refresh_sums():
        centers, shift = assignment.sums.advance(assignment.centers, 1)
    if shift == 0:
        return True
    moved = assignment.move(centers)
    if assignment.sums.n_empty:
        refill(assignment)
        return assignment.sums.n_empty > 0  # then every row is on a centre
    return settled or (is_last and not moved)


def _is_perfect(assignment: Assignment) -> bool:
    """Whether every direction is on a centre but for rounding, which a move would only stir."""
    sums, rows = assignment.sums, assignment.rows
    return sums.error + sums.gain <= rows.resolution * sums.weight


def _is_negligible(assignment: Assignment, shift: float, tol: float) -> bool:
    """Whether a move is small beside the spread of all rows, and beside that within clusters.

    The first is scikit-learn's rule. Alone, it lets a few distant rows end any fit at once.
    """
    sums, rows = assignment.sums, assignment.rows
    return sums.gain * rows.n_features <= tol * sums.error and shift <= tol * assignment.variance


def refill(assignment: Assignment) -> None:
    """Put the centres of empty clusters on the farthest rows."""
    while assignment.sums.n_empty:
        farthest = assignment.farthest(assignment.sums.n_empty)
        centers = assignment.centers.copy()
        centers[np.flatnonzero(assignment.sums.weights == 0)[: len(farthest)]] = farthest
        if not len(farthest) or not assignment.move(centers):
            return  # fewer distinct rows than clusters
