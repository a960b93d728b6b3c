"""The function forms, with scikit-learn's signatures."""

from typing import Any

import numpy as np

from .._algorithms import seeding
from .._data import as_rows, refuse_dask
from .._runtime.random import generator
from .._runtime.types import Array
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
    """Fit `KMeans` with `params`; return centres, labels, inertia and, if asked, iterations."""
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
    """Choose first centres by greedy k-means++; return them and their row indices.

    Each centre is the best of `n_local_trials` draws, by default 2 + log(n_clusters).
    The values of `x_squared_norms` are not used.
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
