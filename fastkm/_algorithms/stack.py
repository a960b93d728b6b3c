"""Fits many small tables together, where a call for each step of each would take most of the time.

It takes the two plans of small tables: Evolve or Optimal1D, and then Converge. A table that turns
out to need more, such as one with an empty cluster, is left for `fit`.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import batched, compress, pairwise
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
from .solution import Solution

STACKED_ROWS = 1 << 15  # at once: more make fewer calls, and fewer stay in cache
SIDE_BY_SIDE = 2  # batches, so that one's kernels run while the other holds the GIL
ORDINARY = 1e-100, 1e100  # inertias and values that need no care


class Table(NamedTuple):
    number: int
    array: Array
    weights: Array | None
    seed: int
    step: steps.Step


@lru_cache
def first_step(request: Request, n: int, d: int) -> steps.Step | None:
    """How a table of that shape starts, if it can be fitted in a stack."""
    if n <= request.k or is_worth_sampling(n, evolution.trial_rows(request.k, d)):
        return None
    (step, *rest), starts = make_plan(request, Traits(n, d))
    is_plain = starts == 1 and len(rest) == 1 and type(step) in (steps.Evolve, steps.Optimal1D)
    return step if is_plain else None


def fit_stacked(
    tables: list[Table], settings: Settings, threads: int
) -> Iterator[tuple[int, Solution]]:
    """The numbers and solutions of the tables that need nothing more."""
    kinds = defaultdict(list)
    for table in tables:
        kinds[table.array.dtype].append(table)
    batches = []
    for alike in kinds.values():
        start = size = 0
        for stop, table in enumerate(alike, 1):
            if (size := size + len(table.array)) >= STACKED_ROWS or stop == len(alike):
                batches.append((alike[start:stop], settings, threads))
                start, size = stop, 0
    for some in batched(batches, 8 * SIDE_BY_SIDE, strict=False):
        for found in parallel.run(_fit_batch, some, min(threads, SIDE_BY_SIDE)):
            yield from found


def _fit_batch(
    tables: list[Table], settings: Settings, threads: int, centers: Array | None = None
) -> list[tuple[int, Solution]]:
    """Those tables that turn out to need more are dropped, and the rest begin again."""
    if not tables:
        return []
    starts = np.cumsum([0, *(len(table.array) for table in tables)])
    magnitude, kept = _kernels.active.magnitude, np.ones(len(tables), bool)
    with _joined(tables, threads) as rows:
        if not magnitude(rows.array) < ORDINARY[1]:
            kept[:] = [magnitude(table.array) < ORDINARY[1] for table in tables]
        elif centers is None:
            centers = _first_centers(tables, rows, starts, settings.k)
            kept = ~np.isnan(centers[:, 0, 0])
        if centers is not None and kept.all():
            assignment = StackedAssignment(rows, centers.reshape(-1, rows.d), starts)
            try:
                lloyd(assignment, settings.stop._replace(tol=0))
                found = _solutions(assignment, settings.stop.max_iter)
                return [(tables[i].number, solution) for i, solution in found]
            except EmptyClusters as error:
                kept = ~error.args[0]
    rest = list(compress(tables, kept))
    return _fit_batch(rest, settings, threads, None if centers is None else centers[kept])


def _first_centers(tables: list[Table], rows: DenseRows, starts: Array, k: int) -> Array:
    """In their order, as [table][centre][column]; NaN for a table that has none."""
    none, threads = np.full((k, rows.d), np.nan), rows.threads

    def solve(start: int, stop: int) -> list[Array]:
        found = (optimal_centers(t.array[:, 0], t.weights, k) for t in tables[start:stop])
        return [each[:, None] if len(each) == k else none for each in found]

    if not isinstance(step := tables[0].step, steps.Evolve):
        parts = parallel.run(solve, parallel.ranges(len(tables), 8 * threads, step=1), threads)
        return np.array([centers for part in parts for centers in part], rows.dtype)
    populations = _kernels.active.populations(rows.kernel, starts, k, step.preset.population)
    evolutions = [
        evolution.Evolution(each, len(table.array), k, rows.d, step.preset, generator(table.seed))
        for each, table in zip(populations, tables, strict=True)
    ]
    evolution.run(evolutions)
    centers = np.array([each.centers() if each.elite else none for each in evolutions], rows.dtype)
    order: Array = np.lexsort(centers.transpose(2, 0, 1)[::-1])
    return np.take_along_axis(centers, order[:, :, None], axis=1)


def _joined(tables: list[Table], threads: int) -> DenseRows:
    array, weights = np.concatenate([table.array for table in tables]), None
    if any(table.weights is not None for table in tables):
        each = [np.ones(len(t.array)) if t.weights is None else t.weights for t in tables]
        weights = np.concatenate(each)
    return DenseRows(array, weights, threads, spherical=False)


def _solutions(assignment: StackedAssignment, max_iter: int) -> Iterator[tuple[int, Solution]]:
    """Those that are numbered in the order of their centres, and whose inertia keeps its digits."""
    sums, by_table = assignment.sums, assignment.by_table
    centers, sizes, weights = map(by_table, (assignment.centers, sums.sizes, sums.weights))
    inertias, totals = assignment.inertias, weights.sum(axis=1)
    resting: Array = (by_table(sums.means(assignment.centers)) == centers).all(axis=(1, 2))
    histories: list[list[float]] = [[] for _ in resting]
    for changed, then in assignment.steps:
        distortions: Array = (then / totals).compress(changed)
        for i, each in zip(changed.nonzero()[0].tolist(), distortions.tolist(), strict=True):
            histories[i].append(each)
    between: Array = centers.var(axis=1, dtype=float).sum(axis=1)
    kept: Array = _are_in_order(centers, (inertias / totals + between) / centers.shape[2])
    kept &= inertias > ORDINARY[0]
    labels, spans = assignment.own_labels, list(pairwise(assignment.starts.tolist()))
    figures = list(zip(inertias.tolist(), totals.tolist(), resting.tolist(), strict=True))
    for i in kept.nonzero()[0].tolist():
        (inertia, total, rests), (start, stop) = figures[i], spans[i]
        history = [*histories[i][: max_iter - 1], inertia / total]
        outcome, own = Outcome(len(history), rests), labels[start:stop]
        yield i, Solution(centers[i], own, sizes[i], weights[i], inertia, 0, outcome, history, None)


def _are_in_order(centers: Array, variances: Array) -> Array:
    """The first column shows it for most tables."""
    gaps: Array = np.diff(centers[:, :, 0].astype(float)).min(axis=1, initial=np.inf)
    ordered: Array = gaps > 1e-6 * np.sqrt(variances)
    for i in np.flatnonzero(~ordered):
        order = _kernels.active.lexicographic(centers[i], variances[i])
        ordered[i] = (np.diff(order) > 0).all()
    return ordered
