"""One clustering for each of many tables."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from .. import _kernels
from .._algorithms import stack
from .._algorithms.fit import request_of
from .._algorithms.settings import Settings
from .._algorithms.solution import Solution
from .._data import is_dask, refuse_dask
from .._data.validate import as_matrix, as_weights, is_sparse
from .._runtime import cost, parallel
from .._runtime.errors import ConvergenceWarning, warn
from .._runtime.progress import Progress
from .._runtime.public import PICKLE_FORMAT, public, stored_format
from .._runtime.random import generator
from .._runtime.threads import default_threads
from .._runtime.types import Array
from .kmeans import KMeans, names_of
from .parameters import settings_of, thread_count


@public
class ManyKMeans:
    """The fits of `fit_many`. ``models[i]`` is a fitted `KMeans`, with copies of its arrays.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_tables, K, n_features)
        You may edit it: `predict` follows.
    labels_ : int32 array of shape (n_tables, n_samples), or a list where the lengths differ
        Each row's nearest centre.
    inertia_, n_iter_, converged_ : arrays of shape (n_tables,)
        As for `KMeans`.

    Examples
    --------
    >>> models = fit_many([[[0], [2], [9]], [[1], [5]]], 2)
    >>> len(models), models[1].cluster_centers_.tolist()
    (2, [[1.0], [5.0]])
    """

    def __init__(self, solutions: list[Solution], models: list[Callable[[], KMeans]]) -> None:
        """The `models` are made when they are asked for, since that takes as long as a tiny fit."""
        self.cluster_centers_ = np.array([each.centers for each in solutions])
        self.labels_ = _stacked([each.labels for each in solutions])
        self.inertia_ = np.array([each.inertia for each in solutions])
        self.n_iter_ = np.array([each.outcome.n_iter for each in solutions])
        self.converged_ = np.array([each.outcome.converged for each in solutions])
        self._models: list[KMeans | Callable[[], KMeans]] = [models[0](), *models[1:]]

    def predict(self, tables: Any) -> Array | list[Array]:
        """Return the nearest centre of each row of each table: a product quantiser's codes.

        Parameters
        ----------
        tables : array of shape (n_tables, n_samples, n_features), or a sequence of tables
            One for each fit.

        Returns
        -------
        int32 array of shape (n_tables, n_samples), or a list where the lengths differ
            The labels.

        Examples
        --------
        >>> fit_many([[[0], [2], [9]], [[1], [5]]], 2).predict([[[8]], [[2]]]).tolist()
        [[1], [0]]
        """
        first, centers = self._made(0), self.cluster_centers_
        if "feature_names_in_" not in first.__dict__:
            labels = _kernels.active.label_small_stack(
                tables, centers, len(self._models), first.metric == "cosine", first._hire
            )
            if labels is not None:
                return labels
        if np.shape(centers)[:1] != (len(self),):
            raise ValueError(f"cluster_centers_ must hold the centres of {len(self)} tables.")
        tables = _listed(tables)
        if len(tables) != len(self):
            raise ValueError(f"There are {len(tables)} tables, but {len(self)} were fitted.")

        def predict(i: int, threads: int | None) -> Array:
            return _copy(self._made(i), cluster_centers_=centers[i], n_threads=threads).predict(
                tables[i]
            )

        return _stacked(_for_each(predict, range(len(self)), tables, first))

    def __getitem__(self, i: int) -> KMeans:
        if not isinstance(i, int | np.integer):
            raise TypeError(f"A table is looked up by its position, not by {i!r}.")
        if not -len(self) <= i < len(self):
            raise IndexError(f"There is no table {i}: {len(self)} were fitted.")
        model = self._made(i)
        own = dict(vars(model), cluster_centers_=self.cluster_centers_[i], labels_=self.labels_[i])
        return _copy(model, **{k: v.copy() for k, v in own.items() if isinstance(v, np.ndarray)})

    def __len__(self) -> int:
        return len(self._models)

    def __repr__(self) -> str:
        count, k, d = self.cluster_centers_.shape
        return f"ManyKMeans({count} tables, each with {k} centres of {d} columns)"

    def __getstate__(self) -> dict[str, Any]:
        models = [self._made(i) for i in range(len(self))]
        return {"format": PICKLE_FORMAT, "attributes": vars(self) | {"_models": models}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored_format(state)
        vars(self).update(state["attributes"])

    def _made(self, i: int) -> KMeans:
        model = self._models[i]
        self._models[i] = made = model if isinstance(model, KMeans) else model()
        return made


def fit_many(
    tables: Any, n_clusters: int, *, sample_weight: Any = None, **kmeans_params: Any
) -> ManyKMeans:
    """Cluster each of many tables on its own.

    A table's result depends on its rows, its position and the seed, never on the other tables.

    Parameters
    ----------
    tables : array of shape (n_tables, n_samples, n_features), or a sequence of tables
        An array may have any strides. Tables in a sequence may differ in length, but not in width.
    n_clusters : int
        The number of clusters in each.
    sample_weight : array of shape (n_samples,), or one such for each table, or None
        How much each row counts.
    **kmeans_params
        Other parameters of `KMeans`. `init` may also hold centres for each table.

    Returns
    -------
    ManyKMeans
        The centres, labels and inertias, stacked.

    Examples
    --------
    >>> fit_many([[[0], [2], [9]], [[1], [5], [7]]], 2).labels_.tolist()
    [[0, 0, 1], [0, 1, 1]]
    """
    template, tables = KMeans(n_clusters, **kmeans_params), _listed(tables)
    settings = settings_of(template)
    weights = _for_tables("sample_weight", sample_weight, 1, len(tables))
    inits = _for_tables("init", settings.init, 2, len(tables))
    seed, quiet = generator(settings.random_state).seed(), settings._replace(verbose=False)
    seeds = [seed + (i << 64) for i in range(len(tables))]
    threads = thread_count(template.n_threads) or default_threads()

    def fit_one(i: int, threads: int | None) -> Solution:
        refuse_dask(tables[i], "fit_many", "compute it first")
        model = _copy(template, init=inits[i], n_threads=threads)
        own = quiet._replace(init=inits[i], random_state=seeds[i])
        solution = model._solved(_compact(tables[i]), weights[i], own)[0]
        if watch:
            watch(solution.history[-1])
        return solution

    found: dict[int, Solution] = {}
    with Progress(settings.verbose, unit="tables", total=len(tables)) as progress:
        watch = progress.phase("fitting")
        small = list(_stackable(tables, weights, seeds, template, settings))
        for i, solution in stack.fit_stacked(small, settings, threads):
            found[i] = solution
            if watch:
                watch(solution.history[-1])
        rest = [i for i in range(len(tables)) if i not in found]
        found.update(zip(rest, _for_each(fit_one, rest, tables, template), strict=True))
    if short := [i for i in rest if found[i].n_empty]:
        warn(
            f"Table {min(short)} has fewer distinct rows than n_clusters ({settings.k}), so some "
            f"of its clusters are empty; {len(short)} of {len(tables)} tables do.",
            ConvergenceWarning,
        )
    solutions = [found[i] for i in range(len(tables))]
    each = zip(inits, solutions, map(names_of, tables), strict=True)
    return ManyKMeans(solutions, [partial(_described, template, *given) for given in each])


def _copy(model: KMeans, **attributes: Any) -> KMeans:
    other = object.__new__(KMeans)
    vars(other).update(vars(model), **attributes)
    return other


def _described(template: KMeans, init: Any, solution: Solution, names: dict[str, Any]) -> KMeans:
    """A model with all but the centres and labels, which are kept in a stack."""
    model = _copy(template, init=init)
    model._become(solution, solution.centers.shape[1], None, **names)
    del model.cluster_centers_, model.labels_
    return model


def _compact(table: Any) -> Any:
    """A copy of a few columns of a wider array, which would leave most of each cache unused."""
    is_plain = type(table) is np.ndarray and table.ndim == 2
    return table.copy() if is_plain and table.strides[0] >= 2 * table[:1].nbytes else table


def _stackable(
    tables: Any, weights: Any, seeds: list[int], model: KMeans, settings: Settings
) -> Iterator[stack.Table]:
    request = request_of(settings)
    if model.metric != "euclidean" or model.nan_policy != "raise" or not request.is_named:
        return
    for i, table in enumerate(tables):
        try:
            if not (is_dask(table) or is_sparse(table)) and len(table) < stack.STACKED_ROWS:
                array = as_matrix(table)
                if step := stack.first_step(request, *array.shape):
                    yield stack.Table(i, array, as_weights(weights[i], len(array)), seeds[i], step)
        except ValueError, TypeError:  # a fit of that table says why
            continue


def _listed(tables: Any) -> Any:
    """Tables of one width, by position."""
    if hasattr(tables, "shape") or is_dask(tables):
        refuse_dask(tables, "fit_many", "compute it first")
        if len(tables.shape) != 3:
            raise ValueError(
                f"tables must be a 3-D array or a sequence of tables, but has shape {tables.shape}."
            )
        tables = np.asanyarray(tables)
    elif isinstance(tables, str | dict) or not np.iterable(tables):
        raise TypeError(f"tables must be a sequence of tables, not a {type(tables).__name__}.")
    elif type(tables).__name__.endswith("GroupBy"):  # its groups still hold their keys
        raise TypeError(
            "tables must be a sequence of tables: pass [g[columns] for _, g in groups]."
        )
    else:
        tables, widths = list(tables), []
        for i, table in enumerate(tables):
            with _naming(i):
                widths.append(np.shape(table)[1:])
                if widths[i] != widths[0] and widths[i] and widths[0]:
                    raise ValueError(
                        f"it has {widths[i][0]} columns, but table 0 has {widths[0][0]}."
                    )
    if not len(tables):
        raise ValueError("tables is empty: give at least one.")
    return tables


def _for_tables(name: str, value: Any, ndim: int, count: int) -> Any:
    """One value for each table, from one that has `ndim` dimensions or from a sequence of them."""
    if isinstance(value, list | tuple) and len(value):
        is_each = value[0] is None or np.ndim(value[0]) == ndim
    else:
        is_each = not callable(value) and np.ndim(value) > ndim
    if is_each and len(value) != count:
        raise ValueError(f"{name} has {len(value)} entries, but there are {count} tables.")
    return (
        (value if isinstance(value, list | tuple) else np.asanyarray(value))
        if is_each
        else [value] * count
    )


def _for_each[T](
    task: Callable[[int, int | None], T], which: Sequence[int], tables: Any, model: KMeans
) -> list[T]:
    """A thread each, unless the tables are few, or so small that the GIL would be the limit."""

    def run(i: int, threads: int | None) -> T:
        with _naming(i):
            return task(i, threads)

    threads = thread_count(model.n_threads) or default_threads()
    n, d = (*np.shape(tables[0]), 1, 1)[:2]
    cycles = n * cost.scoring(cost.SINGLE, model.n_clusters, d)
    if len(which) >= 2 * threads and cycles > parallel.SHORTEST_TASK and not callable(model.init):
        return parallel.run(run, [(i, 1) for i in which], threads)
    return [run(i, threads) for i in which]


@contextmanager
def _naming(i: int) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError) as error:
        kind = ValueError if isinstance(error, ValueError) else TypeError
        raise kind(f"In table {i}, {error}") from None


def _stacked(labels: list[Array]) -> Array | list[Array]:
    return np.array(labels) if len({len(each) for each in labels}) == 1 else labels
