"""Single-row moves, which reach optima of small tables that Lloyd's iterations cannot."""

import numpy as np

from .. import _kernels
from .._engine.lloyd import StoppingRule, lloyd
from .._engine.local import LocalAssignment
from .._runtime import cost

MOST_CYCLES = 5e5  # that one sweep over the rows may take


def hartigan_moves(assignment: LocalAssignment, stop: StoppingRule) -> None:
    """Move rows where that lowers the inertia once both means follow, then settle."""
    rows, centers = assignment.rows, assignment.centers
    cycles = rows.n * (cost.scoring(cost.DOUBLE, len(centers), rows.d) + 2 * cost.exact(rows.d))
    if cycles > MOST_CYCLES or rows.spherical or rows.sparse:
        return
    assignment.work += cost.PYTHON + cycles
    means = assignment.sums.means(centers.astype(np.float64))
    labels, weights = assignment.labels.copy(), assignment.sums.weights
    if _kernels.active.HartiganMoves(rows.kernel, labels, means, weights).run():
        assignment.move(means.astype(centers.dtype))
        lloyd(assignment, stop)
