"""Numbers clusters by their centres, so that one clustering has one set of labels."""

from . import _kernels
from ._data import Assignment
from ._lloyd import Outcome, StoppingRule, lloyd
from ._types import Array


def number_in_order(partition: Assignment, outcome: Outcome, stop: StoppingRule) -> Outcome:
    """Sort the centres. Tied rows then change sides, so the iterations may have to go on."""
    lexicographic = _kernels.active.lexicographic
    if partition.tally.n_empty:  # for want of distinct rows: these clusters come last
        centers, used = partition.centers.copy(), partition.tally.weights > 0
        centers[~used] = centers[used][lexicographic(centers[used], partition.variance)[-1]]
        partition.move(centers)
    while True:
        order = lexicographic(partition.centers, partition.variance)
        if order.tolist() == list(range(len(order))):
            return outcome
        if not partition.reorder(order):
            return outcome
        more = lloyd(partition, stop._replace(max_iter=max(stop.max_iter - outcome.n_iter, 0)))
        outcome = Outcome(outcome.n_iter + more.n_iter, more.converged)


def in_order(centers: Array) -> Array:
    """The centres, sorted now so that the labels seldom need renumbering at the end."""
    return centers.take(_kernels.active.lexicographic(centers), 0)
