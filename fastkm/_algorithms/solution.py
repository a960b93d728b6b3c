"""The end of a fit: clusters numbered by their centres, and the figures that describe them."""

from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._engine.assignment import Assignment
from .._engine.lloyd import Outcome, StoppingRule, lloyd
from .._engine.packing import check_centers
from .._runtime.types import Array


class Solution(NamedTuple):
    centers: Array
    labels: Array
    sizes: Array
    weights: Array  # that each centre stands for
    inertia: float
    n_empty: int
    outcome: Outcome
    history: list[float]  # of J, ending with the last
    trimmed: Array | None


def finish(
    assignment: Assignment, outcome: Outcome, stop: StoppingRule, renumber: bool
) -> Solution:
    """With `renumber`, one clustering has one set of labels, however it was reached."""
    assignment.conclude()
    check_centers(assignment.rows, assignment.centers)
    if renumber:
        outcome = _number_in_order(assignment, outcome, stop)
    sums, inertia = assignment.sums, assignment.inertia
    if stop.watch:  # the final J, even where no iteration ran
        stop.watch(inertia / sums.weight)
    weights = sums.weights
    if assignment.rows.spherical:  # rows pull a centre by the length of their sum
        weights = np.sqrt(weights) * np.sqrt(np.maximum(weights - sums.cluster_errors, 0))
    centers, labels = assignment.centers, assignment.labels
    history = [*(assignment.history or [])[:-1], inertia / (sums.weight or 1)]
    trimmed = assignment.trimmed
    sizes = sums.sizes if trimmed is None else np.bincount(labels, minlength=len(centers))
    return Solution(
        centers, labels, sizes, weights, inertia, sums.n_empty, outcome, history, trimmed
    )


def _number_in_order(assignment: Assignment, outcome: Outcome, stop: StoppingRule) -> Outcome:
    """Sort the centres. Tied rows then change sides, so the iterations may have to go on."""
    lexicographic = _kernels.active.lexicographic
    if assignment.sums.n_empty:  # for want of distinct rows: these clusters come last
        centers, used = assignment.centers.copy(), assignment.sums.weights > 0
        centers[~used] = centers[used][lexicographic(centers[used], assignment.variance)[-1]]
        assignment.move(centers)
    while True:
        order = lexicographic(assignment.centers, assignment.variance)
        if order.tolist() == list(range(len(order))):
            return outcome
        if not assignment.reorder(order):
            return outcome
        more = lloyd(assignment, stop._replace(max_iter=max(stop.max_iter - outcome.n_iter, 0)))
        outcome = Outcome(outcome.n_iter + more.n_iter, more.converged)


def in_order(centers: Array) -> Array:
    """The centres, sorted now so that the labels seldom need renumbering at the end."""
    return centers.take(_kernels.active.lexicographic(centers), 0)
