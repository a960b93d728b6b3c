"""Each algorithm's recipe, and restarts."""

from collections.abc import Callable
from itertools import batched
from typing import NamedTuple

import numpy as np

from . import _effort, _parallel
from ._data import Assignment, Partition, Rows, Source, _cost, as_centers, assign
from ._effort import Effort
from ._line import optimal_centers
from ._lloyd import Outcome, lloyd
from ._merge import merged
from ._order import in_order, number_in_order
from ._progress import Progress
from ._sampling import sample, summary
from ._search import is_clear, search, temper
from ._seeding import kmeans_plusplus
from ._settings import Settings, generator
from ._two_level import two_level
from ._types import Array, Luck


class Solution(NamedTuple):
    centers: Array
    labels: Array
    sizes: Array
    weights: Array  # that each centre stands for
    inertia: float
    n_empty: int
    n_iter: int
    converged: bool

    @classmethod
    def of(cls, partition: Assignment, outcome: Outcome) -> Solution:
        p = partition
        weights = p.tally.weights
        if p.rows.unit:  # rows pull a centre by the length of their sum
            weights = np.sqrt(weights) * np.sqrt(np.maximum(weights - p.tally.cluster_errors, 0))
        return cls(
            p.centers, p.labels, p.tally.sizes, weights, p.inertia, p.tally.n_empty, *outcome
        )


Recipe = Callable[[Source, Settings, Luck, Progress], Solution]


def fit(rows: Source, settings: Settings) -> Solution:
    """The solution of lowest inertia over all starts."""
    init, algorithm = settings.init, settings.algorithm
    named = isinstance(init, str)
    if isinstance(rows, Rows) and rows.sparse and not callable(init):
        given = () if named else (_given(rows, init, settings.k),)
        if (narrow := rows.narrowed(*given)) is not rows:
            found = fit(narrow, settings._replace(init=init if named else narrow.narrow(*given)))
            return found._replace(centers=narrow.widen(found.centers))
    textbook = algorithm in ("lloyd", "elkan") or (algorithm == "auto" and not named)
    with Progress(settings.verbose) as progress:
        if textbook and not (named or callable(init)):
            return _converge(rows, _given(rows, init, settings.k), settings, progress)
        if named and not textbook and (centers := one_column_optimum(rows, settings.k)) is not None:
            return _converge(rows, centers, settings, progress)
        recipe = _textbook if textbook else _fast if algorithm == "fast" else _search
        starts = settings.n_init or (10 if textbook and not (named and init == "k-means++") else 1)
        fewer = merged(rows) if recipe is _search and named and isinstance(rows, Rows) else None
        if fewer is None or fewer.n < settings.k:
            return _restart(recipe, starts, rows, settings, progress)
        found = _restart(recipe, starts, fewer, settings, progress)
        solution = _label(rows, found.centers, settings, progress)
        return solution._replace(n_iter=found.n_iter, converged=found.converged)


def one_column_optimum(rows: Source, k: int) -> Array | None:
    """The best possible centres, where there is one column and it is within the solver's limit."""
    if rows.d > 1 or k == 1 or rows.unit or not isinstance(rows, Rows) or rows.sparse:
        return None
    rows.inertia(rows.first())  # refuses what is not finite
    centers = optimal_centers(rows.array[:, 0], rows.weights, k)
    return None if centers is None else np.resize(centers, (k, 1)).astype(rows.dtype)


def _restart(
    recipe: Recipe, starts: int, rows: Source, settings: Settings, progress: Progress
) -> Solution:
    rng = generator(settings.random_state)
    if starts == 1:
        return recipe(rows, settings, rng, progress)
    rngs = [rng, *(generator(rng.seed()) for _ in range(starts - 1))]
    cycles = rows.n * _cost.scoring(_cost.SINGLE, settings.k, rows.width)
    if _parallel.suits_one_thread_each(cycles, rows.threads) and not callable(settings.init):
        alone = rows.on_one_thread()
        tasks = ((alone, settings, own, progress) for own in rngs)
        rounds = batched(tasks, _parallel.TASKS_PER_THREAD * rows.threads, strict=False)
        solutions = (s for some in rounds for s in _parallel.run(recipe, some, rows.threads))
    else:
        solutions = (recipe(rows, settings, own, progress) for own in rngs)
    return min(solutions, key=lambda found: found.inertia)


def _textbook(rows: Source, settings: Settings, rng: Luck, progress: Progress) -> Solution:
    if isinstance(rows, Rows):
        part = rows
    else:  # seeding takes many passes, and each would wait for the workers
        size = _effort.EFFORTS["auto"].sample_size(rows.n, settings.k)
        by_distance = settings.init == "k-means++"
        part = summary(rows, size, settings.k, rng) if by_distance else sample(rows, size, rng)
    return _converge(rows, _seed(rows, part, settings, rng), settings, progress)


def _search(rows: Source, settings: Settings, rng: Luck, progress: Progress) -> Solution:
    """Search on a summary of the rows, then converge on all of them."""
    effort, k = _effort.EFFORTS[settings.algorithm], settings.k
    local = isinstance(rows, Rows)  # others would have to travel
    part = summary(rows, effort.sample_size(rows.n, k, local and rows.d <= _effort.NARROW), k, rng)
    if part is rows:
        return _finish(_explore(rows, part, settings, effort, rng, progress), settings, progress)
    in_memory = isinstance(rows, Rows) and not rows.on_disk
    thin = in_memory and _effort.summary_is_thin(rows.n, k, rows.d)
    first = effort._replace(passes=effort.passes / 3) if thin else effort
    partition = _explore(rows, part, settings, first, rng, progress)
    centers, thin = partition.centers, thin and not is_clear(partition, effort.margin)
    del part, partition  # frees the summary
    if thin:  # its best moves fit its noise, so most of the search is left for all rows
        rest = effort._replace(passes=effort.passes * 3 / 4, cycles=0, depth=_effort.DEPTH)
        whole = _improve(rows, Partition(rows.local(), centers), rest, rng, progress)
        return _finish(whole, settings, progress)
    return _converge(rows, _in_order(centers, settings), settings, progress)


def _fast(rows: Source, settings: Settings, rng: Luck, progress: Progress) -> Solution:
    """A short search on a small sample, a few iterations on a larger one, and one pass to label."""
    k, named = settings.k, isinstance(settings.init, str)
    if k >= _effort.FEWEST_FOR_TWO_LEVELS and named:
        progress.phase("training", settings.stop)
        part = sample(rows, _effort.TWO_LEVEL_ROWS * k, rng).roughly()
        centers, n_iter = two_level(part, k, settings.stop.max_iter, rng)
    else:
        effort = _effort.EFFORTS["fast"]
        part = sample(rows, effort.sample_size(rows.n, k), rng)
        if not named:  # no search, so that cluster i descends from centre i
            partition = Partition(part, _seed(rows, part, settings, rng))
        elif part is rows:  # settling spends all that a search may
            partition = _begin(rows, part, settings, effort, rng)
            lloyd(partition, effort.stop)
        else:
            partition = _explore(rows, part, settings, effort, rng, progress)
        if part is rows:
            return _finish(partition, settings, progress)
        part = sample(rows, _effort.training_size(rows.n, k, rows.d), rng)
        partition = Partition(part.roughly(), partition.centers)
        stop = progress.phase("training", _effort.training(settings.stop, rows.d))
        n_iter = lloyd(partition, stop).n_iter
        perfect = partition.tally.n_empty  # then every row is on a centre
        centers = partition.centers if perfect else partition.exact_means()
    solution = _label(rows, _in_order(centers, settings), settings, progress)
    return solution._replace(n_iter=n_iter)


def _explore(
    rows: Source, part: Rows, settings: Settings, effort: Effort, rng: Luck, progress: Progress
) -> Partition:
    """Seed and search on `part`, for a time that suits all `rows`."""
    return _improve(rows, _begin(rows, part, settings, effort, rng), effort, rng, progress)


def _begin(rows: Source, part: Rows, settings: Settings, effort: Effort, rng: Luck) -> Partition:
    if part is not rows:
        part = part.roughly()
    seeds = _seed(rows, part, settings, rng, effort.trials)
    partition = Partition(part, _in_order(seeds, settings) if part is rows else seeds)
    temper(partition)
    return partition


def _improve(
    rows: Source, partition: Partition, effort: Effort, rng: Luck, progress: Progress
) -> Partition:
    k = len(partition.centers)
    if progress.bar is not None:
        effort = effort._replace(stop=progress.phase("searching", effort.stop))
    one_pass = rows.n * _cost.scoring(partition.precision, k, rows.width) + _cost.moving(k, rows.d)
    return search(partition, effort, effort.budget(one_pass, k), rng, partition.rows is rows)


def _converge(rows: Source, centers: Array, settings: Settings, progress: Progress) -> Solution:
    return _finish(assign(rows, centers, settings.stop.max_iter > 0), settings, progress)


def _label(rows: Source, centers: Array, settings: Settings, progress: Progress) -> Solution:
    """One pass, which moves only the centres of empty clusters."""
    stop = settings.stop._replace(max_iter=0)
    return _converge(rows, centers, settings._replace(stop=stop), progress)


def _finish(partition: Assignment, settings: Settings, progress: Progress) -> Solution:
    stop = progress.phase("converging", settings.stop)
    outcome = lloyd(partition, stop)
    partition.rows.check_centers(partition.centers)
    if isinstance(settings.init, str):
        outcome = number_in_order(partition, outcome, stop)
    if stop.watch:  # the final J, even where no iteration ran
        stop.watch(partition)
    return Solution.of(partition, outcome)


def _in_order(centers: Array, settings: Settings) -> Array:
    return in_order(centers) if isinstance(settings.init, str) else centers


def _seed(
    rows: Source, part: Rows, settings: Settings, rng: Luck, trials: int | None = None
) -> Array:
    """First centres from `part`. A user's callable sees all `rows`."""
    init, k = settings.init, settings.k
    if isinstance(init, str):
        return part.take(
            part.draw(k, rng) if init == "random" else kmeans_plusplus(part, k, rng, trials)
        )
    if callable(init):
        init = init(rows.read_only(), k, random_state=np.random.RandomState(rng.below(2**32)))
    return _given(rows, init, k)


def _given(rows: Source, init: object, k: int) -> Array:
    centers = as_centers(init, "init", rows.dtype)
    if centers.shape != (k, rows.d):
        what = f"clusters {k}" if len(centers) != k else f"features of the data {rows.d}"
        raise ValueError(
            f"The shape of the initial centers {centers.shape} does not match the number of {what}."
        )
    return rows.admit(centers)
