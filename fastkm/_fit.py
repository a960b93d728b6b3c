"""Each algorithm's recipe, and restarts."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from . import _parallel
from ._data import DenseRows, Partition, _cost, as_centers
from ._line import optimal_centers
from ._lloyd import Outcome, StoppingRule, lloyd
from ._order import lexicographic, number_in_order
from ._progress import Progress
from ._sampling import sample, summary
from ._search import breathe, polish
from ._seeding import kmeans_plusplus
from ._settings import Settings, generator
from ._types import Array, Generator


class Solution(NamedTuple):
    centers: Array
    labels: Array
    sizes: Array
    inertia: float
    n_empty: int
    n_iter: int
    converged: bool

    @classmethod
    def of(cls, partition: Partition, outcome: Outcome) -> Solution:
        p = partition
        return cls(p.centers, p.labels, p.tally.sizes, p.inertia, p.tally.n_empty, *outcome)


class Effort(NamedTuple):
    """How hard to search. More of anything gives a lower distortion, later."""

    share: float  # of the rows in the sample, within the next two limits
    rows_per_cluster: tuple[int, int]
    passes: float  # over all rows, whose cost the search may spend
    cycles: float  # that it may spend besides: small tables get more than their share
    patience: int
    stop: StoppingRule  # between the search's moves


EFFORTS = {
    "fast": Effort(1 / 64, (32, 256), 0.5, 0, 1, StoppingRule(8, 1e-3)),
    "auto": Effort(1 / 16, (48, 1024), 8, 3e6, 6, StoppingRule(8, 1e-4)),
    "best": Effort(1 / 4, (512, 4096), 100, 1e9, 200, StoppingRule(30, 1e-5)),
}
FEWEST_SAMPLED = 1024
GROWTH = 6  # from one sample to the next, on the way to all rows
STRIDE = 1.0

Recipe = Callable[[DenseRows, Settings, Generator, Progress], Solution]


def fit(rows: DenseRows, settings: Settings) -> Solution:
    """The solution of lowest inertia over all starts."""
    rows.require(settings.k)
    init, algorithm = settings.init, settings.algorithm
    named = isinstance(init, str)
    textbook = algorithm in ("lloyd", "elkan") or (algorithm == "auto" and not named)
    with Progress(settings.verbose) as progress:
        if textbook and not (named or callable(init)):
            return _converge(rows, _given(rows, init, settings.k), settings, progress)
        if named and not textbook and (centers := one_column_optimum(rows, settings.k)) is not None:
            return _converge(rows, centers, settings, progress)
        recipe = _textbook if textbook else _fast if algorithm == "fast" else _search
        starts = settings.n_init or (10 if textbook and not (named and init == "k-means++") else 1)
        return _restart(recipe, starts, rows, settings, progress)


def one_column_optimum(rows: DenseRows, k: int) -> Array | None:
    """The best possible centres, where there is one column and it is within the solver's limit."""
    if rows.d > 1 or k == 1:
        return None
    rows.inertia(rows.take(np.zeros(1, np.intp)))  # refuses what is not finite
    centers = optimal_centers(rows.array[:, 0], rows.weights, k)
    return None if centers is None else np.resize(centers, (k, 1)).astype(rows.dtype)


def _restart(
    recipe: Recipe, starts: int, rows: DenseRows, settings: Settings, progress: Progress
) -> Solution:
    rng = generator(settings.random_state)
    if starts == 1:
        return recipe(rows, settings, rng, progress)
    rngs = [rng, *map(generator, rng.integers(2**63, size=starts - 1))]
    cycles = rows.n * _cost.scoring(_cost.SINGLE, settings.k, rows.d)
    if _parallel.suits_one_thread_each(cycles, rows.threads) and not callable(settings.init):
        alone = rows.on_one_thread()
        tasks = [(alone, settings, own, progress) for own in rngs]
        return min(_parallel.run(recipe, tasks, rows.threads), key=lambda found: found.inertia)
    solutions = (recipe(rows, settings, own, progress) for own in rngs)
    return min(solutions, key=lambda found: found.inertia)


def _textbook(rows: DenseRows, settings: Settings, rng: Generator, progress: Progress) -> Solution:
    return _converge(rows, _seed(rows, rows, settings, rng), settings, progress)


def _search(rows: DenseRows, settings: Settings, rng: Generator, progress: Progress) -> Solution:
    """Search on a summary, carry the centres through larger samples, and converge on all rows."""
    effort = EFFORTS[settings.algorithm]
    size = _sample_size(rows, settings.k, effort)
    part = summary(rows, size, settings.k, rng)
    partition = _explore(rows, part, settings, rng, progress)
    if part is rows:
        return _finish(partition, settings, progress)
    return _converge(rows, _in_order(partition), settings, progress)


def _fast(rows: DenseRows, settings: Settings, rng: Generator, progress: Progress) -> Solution:
    """A short search on a sample, and one pass to label all rows."""
    effort = EFFORTS["fast"]
    part = sample(rows, _sample_size(rows, settings.k, effort), rng)
    partition = _explore(rows, part, settings, rng, progress)
    if part is not rows:
        partition = Partition(rows, _in_order(partition))
    return _finish(partition, settings._replace(stop=settings.stop._replace(max_iter=0)), progress)


def _sample_size(rows: DenseRows, k: int, effort: Effort) -> int:
    fewest, most = effort.rows_per_cluster
    return max(min(int(effort.share * rows.n), most * k), fewest * k, FEWEST_SAMPLED)


def _explore(
    rows: DenseRows, part: DenseRows, settings: Settings, rng: Generator, progress: Progress
) -> Partition:
    effort = EFFORTS[settings.algorithm]
    partition = Partition(part, _seed(rows, part, settings, rng))
    stop = progress.phase("searching", effort.stop)
    lloyd(partition, stop)
    polish(partition, stop)
    one_pass = rows.n * _cost.scoring(partition.precision, settings.k, rows.d)
    return breathe(partition, stop, rng, effort.passes * one_pass + effort.cycles, effort.patience)


def _converge(rows: DenseRows, centers: Array, settings: Settings, progress: Progress) -> Solution:
    return _finish(Partition(rows, centers), settings, progress)


def _finish(partition: Partition, settings: Settings, progress: Progress) -> Solution:
    stop = progress.phase("converging", settings.stop)
    if STRIDE > 1 and settings.algorithm == "auto":
        lloyd(partition, stop._replace(stride=STRIDE, tol=TOLX*stop.tol, max_iter=MAXI))
    outcome = lloyd(partition, stop)
    partition.rows.check_centers(partition.centers)
    if isinstance(settings.init, str):
        outcome = number_in_order(partition, outcome, stop)
    return Solution.of(partition, outcome)
TOLX=10; MAXI=30

def _in_order(partition: Partition) -> Array:
    """The centres, sorted now so that the labels of all rows seldom need renumbering."""
    return partition.centers[lexicographic(partition.centers, partition.tally.variance())]


def _seed(rows: DenseRows, part: DenseRows, settings: Settings, rng: Generator) -> Array:
    """First centres from `part`. A user's callable sees all `rows`."""
    init, k = settings.init, settings.k
    if isinstance(init, str):
        return part.take(part.draw(k, rng) if init == "random" else kmeans_plusplus(part, k, rng))
    if callable(init):
        init = init(rows.read_only(), k, random_state=np.random.RandomState(rng.integers(2**32)))
    return _given(rows, init, k)


def _given(rows: DenseRows, init: object, k: int) -> Array:
    centers = as_centers(init, "init", rows.dtype)
    if centers.shape != (k, rows.d):
        what = f"clusters {k}" if len(centers) != k else f"features of the data {rows.d}"
        raise ValueError(
            f"The shape of the initial centers {centers.shape} does not match the number of {what}."
        )
    return centers
