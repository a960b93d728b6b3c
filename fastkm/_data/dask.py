"""Rows held in a Dask array. They stay where they are; each question is one round of tasks."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial, reduce
from operator import attrgetter
from typing import Any, NamedTuple
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from dask import task_spec

from .. import _kernels
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from . import chunk, validate
from .chunk import Chunk, Facts, Task
from .local import local_rows, stack
from .rows import Rows
from .source import Draw, Source

FAN_IN = 32  # sums that one task adds: fewer makes more tasks, more sends more to one place
FEWEST_DRAWS = 16  # from a chunk, so that its distant rows have a chance however light it is


class Survey(NamedTuple):
    """The chunks that have rows."""

    graph: dict[Any, Any]
    keys: list[tuple[Any, Any]]  # of each `Chunk`, and of its values
    facts: list[Facts]
    head: Rows  # one row


class DaskRows(Source[Rows]):
    """Nothing is computed until a question needs it, so labels and distances stay lazy."""

    def __init__(self, X: Any, sample_weight: Any, threads: int, spherical: bool) -> None:
        validate.require_table(X.shape, "X")
        if math.isnan(X.shape[1]):
            X = _with_known_chunks(X)
        self.array = X.rechunk({1: -1})
        self.sample_weight = sample_weight
        self.d = self.n_features = self.width = X.shape[1]
        self.dtype = validate.center_type(validate.as_matrix(np.zeros((1, 1), X.dtype)))
        self._threads, self.spherical = threads, spherical
        self._get = dask.base.get_scheduler(collections=[X])

    @cached_property
    def n(self) -> int:  # type: ignore[override]
        return sum(facts.n for facts in self.survey.facts)

    @cached_property
    def total_weight(self) -> float:
        return math.fsum(facts.weight for facts in self.survey.facts)

    @property
    def observations(self) -> float:
        if all(facts.are_counts for facts in self.survey.facts):
            return self.total_weight
        return self.total_weight**2 / math.fsum(facts.squares for facts in self.survey.facts)

    @cached_property
    def survey(self) -> Survey:
        """Give each chunk of values a `Chunk` beside it, and check what that finds."""
        X, weights = _aligned(self.array, self.sample_weight)
        (X,) = dask.optimize(X)
        graph, name = dict(X.dask), f"fastkm-chunk-{uuid4().hex}"
        values = [key for (key,) in X.__dask_keys__()]
        inputs = [values] if weights is None else [values, weights.__dask_keys__()]
        make = partial(Chunk, self.spherical)
        tasks = {
            (name, i): _task((name, i), make, *keys)
            for i, keys in enumerate(zip(*inputs, strict=True))
        }
        tasks |= graph | ({} if weights is None else dict(weights.dask))
        chunks = da.Array(tasks, name, ((1,) * len(values),), meta=np.empty(0, object))
        chunks = chunks.persist(scheduler=self._get, optimize_graph=False)
        keys, graph = chunks.__dask_keys__(), graph | dict(chunks.dask)
        found = self._compute(dict(chunks.dask), [(attrgetter("facts"), key) for key in keys])
        for i, facts in enumerate(found):
            if facts.is_refused:
                raise self._error(graph, (keys[i], values[i]), sum(each.n for each in found[:i]))
        used = [i for i, facts in enumerate(found) if facts.n]
        validate.require_table((len(used), self.d), "X")
        validate.check_heaviest(max(found[i].heaviest for i in used))
        head = local_rows(
            max((found[i] for i in used), key=attrgetter("weight")).first,
            None,
            self.threads,
            self.spherical,
        )
        pairs = [(keys[i], values[i]) for i in used]
        return Survey(graph, pairs, [found[i] for i in used], head)

    def each[T](self, task: Task[T]) -> list[T]:
        """The task's result for each chunk, in order."""
        return self._run(dict.fromkeys(range(len(self.survey.keys)), task))

    def add_up(self, task: Task[Array]) -> Array:
        """The sum of the task's results, in an order that the scheduler cannot change."""
        return _add(*self._run(dict.fromkeys(range(len(self.survey.keys)), task), FAN_IN))

    def first(self) -> Array:
        return self.survey.head.first()

    def local(self) -> Rows:
        return self._joined(self.each(chunk.whole))

    def drawn(self, draw: Draw[Rows], size: int, rng: RandomGenerator) -> Rows:
        """Each chunk supplies its share by weight."""
        tasks: dict[int, Task[tuple[Any, Array]]] = {}
        for i, facts in enumerate(self.survey.facts):
            if facts.weight:
                count = max(math.ceil(size * facts.weight / self.total_weight), FEWEST_DRAWS)
                tasks[i] = partial(chunk.sample, draw, count, rng.seed())
        return self._joined(self._run(tasks))

    def read_only(self) -> Any:
        return self.array.copy()

    def extremes(self) -> Array:
        return np.concatenate(self.each(chunk.extremes))

    def explain(self) -> ValueError:
        """Ask the first chunk with a value that is not finite, or else the largest."""
        i = int(np.argmax([_kernels.active.magnitude(e) for e in self.each(chunk.extremes)]))
        first_row = sum(facts.n for facts in self.survey.facts[:i])
        return ValueError(*self._error(self.survey.graph, self.survey.keys[i], first_row).args)

    def _error(self, graph: dict[Any, Any], keys: tuple[Any, Any], first_row: int) -> Exception:
        error: Exception = self._compute(
            graph, [(partial(Chunk.explain, first_row=first_row), *keys)]
        )[0]
        return error

    def _joined(self, parts: list[tuple[Any, Array]]) -> Rows:
        values, weights = zip(*parts, strict=True)
        joined = np.concatenate(weights)
        return self.survey.head.like(stack(list(values)), None if (joined == 1).all() else joined)

    def _run[T](self, tasks: dict[int, Task[T]], fan_in: float = math.inf) -> list[T]:
        """Run a task on each of some chunks."""
        keys = self.survey.keys
        calls = [(partial(chunk.run, task), *keys[i]) for i, task in tasks.items()]
        try:
            return self._compute(self.survey.graph, calls, fan_in)
        except chunk.NotFinite:
            raise self.explain() from None

    def _compute(
        self, graph: dict[Any, Any], calls: Sequence[Any], fan_in: float = math.inf
    ) -> list[Any]:
        """One round. More than `fan_in` results are added up in groups first."""
        while True:
            name = f"fastkm-{uuid4().hex}"
            keys = [(name, i) for i in range(len(calls))]
            graph = graph | {key: _task(key, *call) for key, call in zip(keys, calls, strict=True)}
            if len(keys) <= fan_in:
                return list(self._get(graph, keys))
            calls = [(_add, *keys[i : i + FAN_IN]) for i in range(0, len(keys), FAN_IN)]


def _task(key: Any, function: Callable[..., Any], *inputs: Any) -> Any:
    return task_spec.Task(key, function, *map(task_spec.TaskRef, inputs))


def _add(*parts: Array) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):  # the review of the sums reports it
        return reduce(np.add, parts)


def _with_known_chunks(array: Any) -> Any:
    return array.copy().compute_chunk_sizes() if np.isnan(array.shape).any() else array


def _aligned(X: Any, weights: Any) -> tuple[Any, Any]:
    """X and its weights, if any, in chunks of the same rows."""
    if weights is None:
        return X, None
    X = _with_known_chunks(X)
    if not validate.is_dask(weights):
        return X, da.from_array(validate.as_weights(weights, len(X)), X.chunks[:1], name=False)
    weights = _with_known_chunks(weights)
    if weights.shape != (len(X),):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {len(X)} rows.")
    return X, weights.rechunk(X.chunks[:1])
