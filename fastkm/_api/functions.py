"""The function forms, with scikit-learn's signatures."""

from typing import Any

import numpy as np

from .._algorithms import seeding
from .._data import as_rows, refuse_dask
from .._runtime.random import generator
from .._runtime.types import Array
from .._selection.silhouette import silhouettes
from .kmeans import KMeans
from .parameters import checked_seed, thread_count, whole


def k_means(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    return_n_iter: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """Fit `KMeans`, and return its results.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    n_clusters : int
        The number of clusters, K.
    sample_weight : array of shape (n_samples,) or None
        How much each row counts.
    return_n_iter : bool
        Whether to return the iterations too.
    **params
        Other parameters of `KMeans`.

    Returns
    -------
    tuple
        The centres, the labels, the inertia and, if asked for, the iterations.

    Examples
    --------
    >>> centers, labels, inertia = k_means([[0], [2], [9]], 2)
    >>> labels.tolist(), inertia
    ([0, 0, 1], 2.0)
    """
    model = KMeans(n_clusters, **params).fit(X, sample_weight=sample_weight)
    result = model.cluster_centers_, model.labels_, model.inertia_
    return (*result, model.n_iter_) if return_n_iter else result


def kmeans_plusplus(
    X: Any,
    n_clusters: int,
    *,
    sample_weight: Any = None,
    x_squared_norms: Any = None,
    random_state: Any = None,
    n_local_trials: int | None = None,
    n_threads: int | None = None,
) -> tuple[Array, Array]:
    """Choose first centres by greedy k-means++.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        The rows.
    n_clusters : int
        The number of clusters, K.
    sample_weight : array of shape (n_samples,) or None
        How much each row counts.
    x_squared_norms : array of shape (n_samples,) or None
        Its values are not used.
    random_state, n_threads
        As for `KMeans`.
    n_local_trials : int or None
        Each centre is the best of so many draws, by default 2 + log(K).

    Returns
    -------
    centers : array of shape (K, n_features)
        Copies of rows.
    indices : array of shape (K,)
        Which rows.

    Examples
    --------
    >>> centers, indices = kmeans_plusplus([[0], [0], [9]], 2, random_state=0)
    >>> sorted(centers.ravel().tolist())
    [0.0, 9.0]
    """
    refuse_dask(X, "kmeans_plusplus", "pass a computed sample of it")
    k = whole("n_clusters", n_clusters)
    if n_local_trials is not None:
        n_local_trials = whole("n_local_trials", n_local_trials, most=seeding.MOST_TRIALS)
    with as_rows(X, sample_weight, thread_count(n_threads)) as rows:
        rows.require(k)
        if x_squared_norms is not None and len(x_squared_norms) != rows.n:
            raise ValueError(
                f"The length of x_squared_norms {len(x_squared_norms)} should be equal to the "
                f"length of n_samples {rows.n}."
            )
        rng = generator(checked_seed(random_state))
        indices = seeding.kmeans_plusplus(rows.narrowed(), k, rng, n_local_trials)
        if len(np.unique(indices)) < k:
            rows.check_spread(0)
        return rows.take(indices), indices


def silhouette_samples(X: Any, labels: Any, *, n_threads: int | None = None) -> Array:
    """Return how much nearer each row is to its own cluster than to the next, from -1 to 1.

    With a its mean distance to the other rows of its cluster, and b the least mean distance to the
    rows of another, that is (b - a) / max(a, b). It is zero for a row that is alone. Time grows
    with the square of the rows, and memory with the rows.

    Parameters
    ----------
    X : array, sparse matrix or data frame of shape (n_samples, n_features)
        The rows. Distances are Euclidean.
    labels : array of shape (n_samples,)
        Each row's cluster, by number or by name.
    n_threads : int or None
        As for `KMeans`.

    Returns
    -------
    array of shape (n_samples,)
        The silhouette widths.

    Examples
    --------
    >>> silhouette_samples([[0], [2], [10]], ["low", "low", "high"]).tolist()
    [0.8, 0.75, 0.0]
    """
    refuse_dask(X, "silhouette_samples", "pass a computed sample of it")
    with as_rows(X, None, thread_count(n_threads)) as rows:
        numbers, weights = _numbered(labels, rows.n), np.ones(rows.n)
        rows.check_spread(0)
        return silhouettes(rows.narrowed(), numbers, weights, weights)


def _numbered(labels: Any, n: int) -> Array:
    masked, labels = np.ma.is_masked(labels), np.asarray(labels)
    if labels.shape != (n,):
        raise ValueError(f"labels has shape {labels.shape}, but X has {n} rows.")
    try:
        names, numbers = np.unique(labels, return_inverse=True)
        is_missing = masked or (names != names).any()
    except TypeError:
        raise TypeError("labels must be all numbers or all text, with none missing.") from None
    if is_missing:
        raise ValueError("labels has a missing value: drop those rows, or give them a label.")
    if not 1 < len(names) < n:
        raise ValueError(f"labels names {len(names)} clusters, and must name from 2 to {n - 1}.")
    return np.asarray(numbers)
