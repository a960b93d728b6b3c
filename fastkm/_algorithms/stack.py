"""Fits many small tables together, where a call for each step of each would take most of the time.

It takes the two plans of small tables: Evolve or Optimal1D, and then Converge. A table that turns
out to need more, such as one with an empty cluster, is left for `fit`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import _kernels
from .._data.dense import DenseRows
from .._engine.lloyd import Outcome, lloyd
from .._engine.stacked import EmptyClusters, StackedAssignment
from .._runtime import parallel
from .._runtime.random import generator
from .._runtime.types import Array
from . import evolution, steps
from .optimal_1d import optimal_centers
from .plan import Request, Traits, make_plan
from .sampling import is_worth_sampling
from .settings import Settings
from .solution import Solution, in_order

STACKED_ROWS = 1 << 16  # at once: more make fewer calls, and fewer stay in cache
ORDINARY = 1e-100, 1e100  # inertias and values that need no care


class Table(NamedTuple):
    number: int
    array: Array
    weights: Array | None
    seed: int
    step: steps.Step


def first_step(request: Request, array: Array) -> steps.Step | None:
    """How a table starts, if it can be fitted in a stack."""
    (n, d), k = array.shape, request.k
    if n <= k or is_worth_sampling(n, evolution.trial_rows(k, d)):
        return None
    (step, *rest), starts = make_plan(request, Traits(n, d))
    is_plain = starts == 1 and len(rest) == 1 and type(step) in (steps.Evolve, steps.Optimal1D)
    return step if is_plain and _kernels.active.magnitude(array) < ORDINARY[1] else None


def fit_stacked(
    tables: list[Table], settings: Settings, threads: int
) -> Iterator[tuple[int, Solution]]:
    """The numbers and solutions of the tables that need nothing more."""
    for kind in dict.fromkeys(table.array.dtype for table in tables):
        batch, size = [], 0
        for table in (table for table in tables if table.array.dtype == kind):
            batch.append(table)
            if (size := size + len(table.array)) >= STACKED_ROWS:
                yield from _fit_batch(batch, settings, threads)
                batch, size = [], 0
        if batch:
            yield from _fit_batch(batch, settings, threads)


def _fit_batch(
    tables: list[Table], settings: Settings, threads: int
) -> Iterator[tuple[int, Solution]]:
    with _joined(tables[:1], threads):  # keeps denormals
        starts = _first_centers(tables, settings.k, threads)
    pairs = [
        (t, c)
        for t, c in zip(tables, starts, strict=True)
        if c is not None and len(c) == settings.k
    ]
    while pairs:
        tables = [table for table, _ in pairs]
        ends = np.cumsum([0, *(len(table.array) for table in tables)])
        with _joined(tables, threads) as rows:
            centers = np.concatenate([centers for _, centers in pairs], dtype=rows.dtype)
            assignment = StackedAssignment(rows, centers, ends)
            try:
                lloyd(assignment, settings.stop._replace(tol=0))
                solutions = _solutions(assignment, settings.stop.max_iter)
            except EmptyClusters as error:
                pairs = [pair for pair, left in zip(pairs, error.args[0], strict=True) if not left]
                continue
        yield from ((tables[i].number, solution) for i, solution in solutions)
        return


def _first_centers(tables: list[Table], k: int, threads: int) -> list[Array | None]:
    def solve(start: int, stop: int) -> list[Array | None]:
        return [optimal_centers(t.array[:, 0], t.weights, k)[:, None] for t in tables[start:stop]]

    if isinstance(step := tables[0].step, steps.Evolve):
        evolutions = [
            evolution.Evolution(
                DenseRows(t.array, t.weights, threads, False), k, step.preset, generator(t.seed)
            )
            for t in tables
        ]
        evolution.run(evolutions)
        found = (each.centers() for each in evolutions)
        return [None if centers is None else in_order(centers) for centers in found]
    parts = parallel.run(solve, parallel.ranges(len(tables), 8 * threads, step=1), threads)
    return [centers for part in parts for centers in part]


def _joined(tables: list[Table], threads: int) -> DenseRows:
    array, weights = np.concatenate([table.array for table in tables]), None
    if any(table.weights is not None for table in tables):
        each = [np.ones(len(t.array)) if t.weights is None else t.weights for t in tables]
        weights = np.concatenate(each)
    return DenseRows(array, weights, threads, spherical=False)


def _solutions(assignment: StackedAssignment, max_iter: int) -> list[tuple[int, Solution]]:
    """Those that are numbered in the order of their centres, and whose inertia keeps its digits."""
    sums, by_table, ends = assignment.sums, assignment.by_table, assignment.starts.tolist()
    centers, sizes, weights = map(by_table, (assignment.centers, sums.sizes, sums.weights))
    k, inertias, totals = centers.shape[1], assignment.inertias, weights.sum(axis=1)
    labels = assignment.labels % np.int32(k)
    resting = (by_table(sums.means(assignment.centers)) == centers).all(axis=(1, 2)).tolist()
    histories: list[list[float]] = [[] for _ in resting]
    for changed, then in assignment.steps:
        for i, distortion in zip(
            changed.nonzero()[0].tolist(), (then / totals)[changed].tolist(), strict=True
        ):
            histories[i].append(distortion)
    between = centers.var(axis=1, dtype=float).sum(axis=1)
    variances = (inertias / totals + between) / centers.shape[2]
    solutions, in_turn, lexicographic = [], list(range(k)), _kernels.active.lexicographic
    for i, (inertia, total) in enumerate(zip(inertias.tolist(), totals.tolist(), strict=True)):
        if inertia > ORDINARY[0] and lexicographic(centers[i], variances[i]).tolist() == in_turn:
            history = [*histories[i][: max_iter - 1], inertia / total]
            outcome, own = Outcome(len(history), resting[i]), labels[ends[i] : ends[i + 1]]
            found = Solution(
                centers[i], own, sizes[i], weights[i], inertia, 0, outcome, history, None
            )
            solutions.append((i, found))
    return solutions
