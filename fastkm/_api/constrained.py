"""K-means with limits on the clusters' sizes."""

from typing import Any

import numpy as np

from .._algorithms.fit import fit
from .._algorithms.settings import Settings
from .._algorithms.solution import Solution
from .._data import Source
from .._data.validate import as_weights
from .._engine.limited import Limits
from .._runtime.public import public
from .._runtime.types import Array
from .kmeans import KMeans


@public
class ConstrainedKMeans(KMeans):
    """K-means whose clusters keep to limits on their sizes.

    A cluster's size is its number of rows or, with `sample_weight`, their total weight. `labels_`
    meets the limits, and `inertia_` describes `labels_`. By count it is the cheapest such
    assignment for the returned centres. `predict` gives the nearest centre, so it takes any batch.

    Parameters
    ----------
    n_clusters : int
        The number of clusters, K.
    size_min, size_max : number, array of shape (K,) or None
        For all clusters, or for each. With neither, sizes differ by at most one row, or by the
        heaviest row's weight.
    init, n_init, max_iter, tol, verbose, random_state, copy_x, algorithm, metric, n_threads
        As for `KMeans`, whose attributes a fit has too.

    Examples
    --------
    >>> ConstrainedKMeans(2).fit([[0], [1], [2], [9]]).labels_.tolist()
    [0, 0, 1, 1]
    >>> ConstrainedKMeans(2, size_max=3).fit([[0], [1], [2], [9]]).labels_.tolist()
    [0, 0, 0, 1]
    """

    extra_iter, nan_policy, trim = 0, "raise", 0.0

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        size_min: Any = None,
        size_max: Any = None,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "auto",
        metric: str = "euclidean",
        n_threads: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.size_min = size_min
        self.size_max = size_max
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.n_threads = n_threads

    def _needs_all_rows(self) -> str:
        return "ConstrainedKMeans"

    def _solve(self, rows: Source, sample_weight: Any, settings: Settings) -> Solution:
        loads = as_weights(sample_weight, rows.n)
        limits = limits_of(self.size_min, self.size_max, settings.k, rows.n, loads)
        return fit(rows, settings._replace(limits=limits))._replace(n_empty=0)


def limits_of(size_min: Any, size_max: Any, k: int, n: int, loads: Array | None) -> Limits:
    """Limits that no cluster is empty within, unless they cannot be met."""
    loads = None if loads is None or (loads == 1).all() else loads
    total, what = (
        (n, f"{n} rows") if loads is None else (loads.sum(), f"a weight of {loads.sum():g}")
    )
    lightest, heaviest = (1, 1) if loads is None else (loads[loads > 0].min(), loads.max())
    if loads is not None and (count := np.count_nonzero(loads)) < k:
        raise ValueError(f"Only {count} rows have weight, too few for n_clusters={k}.")
    if size_min is None and size_max is None:
        if loads is not None:
            return Limits(np.full(k, total / k), np.full(k, total / k), loads, even=True)
        size_min, size_max = n // k, -(-n // k)
    least, most = _each("size_min", size_min, k, 0), _each("size_max", size_max, k, np.inf)
    if (no_size := (np.ceil(least) if loads is None else least) > most).any():
        i = no_size.argmax()
        raise ValueError(f"No size lies between size_min={least[i]:g} and size_max={most[i]:g}.")
    if most.min() < lightest:
        raise ValueError(f"size_max={most.min():g} leaves no room for any row.")
    if loads is None:
        least, most = np.ceil(least), np.floor(most)
    if most.max() < heaviest:
        raise ValueError(f"A row weighs {heaviest:g}, more than size_max={most.max():g} allows.")
    least, most, rounding = np.maximum(least, lightest), np.minimum(most, total), 1e-13 * total
    if least.sum() > total + rounding:
        raise ValueError(
            f"size_min asks for {least.sum():g} in all, with a row or more in each cluster, but X "
            f"has only {what}."
        )
    if most.sum() < total - rounding:
        raise ValueError(f"size_max allows {most.sum():g} in all, but X has {what}.")
    return Limits(least, most, loads)


def _each(name: str, limit: Any, k: int, default: float) -> Array:
    values = np.asarray(default if limit is None else limit)
    if values.dtype.kind not in "fiu" or values.shape not in ((), (k,)) or not (values >= 0).all():
        raise ValueError(f"{name} must be a number of at least 0, or {k} of them, not {limit!r}.")
    return np.broadcast_to(values, k).astype(np.float64)
