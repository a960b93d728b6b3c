"""Single-row moves, which reach optima of small tables that Lloyd's iterations cannot."""

from .._engine.lloyd import StoppingRule, lloyd
from .._engine.local import LocalAssignment
from .._runtime import cost
from .evolution import improved

MOST_CYCLES = 1e6  # that the moves may take
PASSES = 8


def hartigan_moves(assignment: LocalAssignment, stop: StoppingRule) -> None:
    """Move rows where that lowers the inertia once both means follow, then settle."""
    rows, centers = assignment.rows, assignment.centers
    cycles = PASSES * rows.n * cost.trial(len(centers), rows.d)
    if cycles > MOST_CYCLES or rows.spherical or rows.sparse or rows.incomplete:
        return
    assignment.work += cost.PYTHON + cycles
    population = improved(rows, [centers], PASSES)
    if population.inertias[0] < assignment.inertia and population.is_resolved(0, 1e-12):
        assignment.move(population.centers(0).astype(centers.dtype))
        lloyd(assignment, stop)
