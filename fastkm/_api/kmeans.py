"""The estimator that users call."""

import os
import threading
from contextlib import nullcontext
from typing import Any, Self
from weakref import WeakKeyDictionary

import numpy as np

from .._algorithms.fit import fit
from .._algorithms.settings import Settings
from .._algorithms.solution import Solution
from .._data import Rows, Source, as_rows, refuse_dask
from .._data.frames import check_init_names, column_names, row_index
from .._data.validate import as_centers, check_spread
from .._engine.packing import admit
from .._engine.trimmed import require_kept
from .._runtime.errors import ConvergenceWarning, warn
from .._runtime.public import public
from .._runtime.types import Array
from .._streaming.state import Stream
from .._streaming.stream import absorb, begin, resume
from .parameters import settings_of, share, thread_count
from .predictor import Predictor
from .protocol import Estimator, available, check_names

# Threads take turns at a model's stream. Kept apart, so that copies and pickles hold no lock.
_locks: WeakKeyDictionary[Estimator, threading.RLock] = WeakKeyDictionary()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_locks.clear)


@public
class KMeans(Predictor):
    """K-means clustering, with exact labels.

    Parameters
    ----------
    n_clusters : int
        The number of clusters, K.
    init : {"k-means++", "random"}, array of shape (K, n_features) or callable
        The first centres. A callable is called as ``init(X, K, random_state=state)``. With an
        array or a callable, cluster i descends from centre i. Otherwise clusters are numbered in
        the order of their centres.
    n_init : int or "auto"
        Independent starts, of which the lowest distortion is kept.
    max_iter : int
        The most iterations over all rows in one start.
    tol : float
        Stop once the centres' squared shifts add up to at most this times the mean variance of
        the features, and lower J by at most this share over the number of features.
        A fit always stops once no label changes.
    verbose : int
        Above zero, show a progress bar.
    random_state : int, numpy.random.Generator, numpy.random.RandomState or None
        One integer gives one result, on any number of threads.
    copy_x : bool
        Has no effect: X is never changed.
    algorithm : {"auto", "fast", "best", "lloyd", "elkan"}
        "auto" searches for a low distortion, then converges on all rows. "best" searches for
        longer. "fast" trains on a sample and stops early. "lloyd", also called "elkan", is the
        textbook algorithm.
    metric : {"euclidean", "cosine"}
        "cosine" treats every row as if scaled to length one, and keeps centres of length one.
        Distances are then chords: a squared distance is 2 - 2 cos.
    n_threads : int or None
        By default, the least of the CPUs allowed, a container's quota, ``OMP_NUM_THREADS`` and
        any limit set through threadpoolctl.
    extra_iter : int
        Further iterations that "fast" runs on its sample, with all centres at once.
    nan_policy : {"raise", "omit"}
        With "omit", NaN, null and masked entries are missing. A distance sums over the columns that
        the row has, and a centre's coordinate is the mean of the values present.
    trim : float
        The share of the weight, farthest from its centres, that moves no centre and adds nothing to
        `inertia_` or `score`.

    Attributes
    ----------
    cluster_centers_ : array of shape (K, n_features)
        float32 for float32, float16 and 8-bit input, and float64 otherwise.
    labels_ : int32 array of shape (n_samples,)
        Each row's nearest centre; ties go to the lowest index. After a fit on a Dask array it is
        lazy, and left out of pickles.
    inertia_ : float
        The weighted sum of squared distances to the nearest centre.
    distortion_ : float
        J: `inertia_` over the total weight.
    cluster_sizes_ : int64 array of shape (K,)
        Rows in each cluster.
    n_iter_ : int
        Iterations over all rows in the start that was kept.
    converged_ : bool
        Whether the stopping rule was met.
    history_ : array
        J after each iteration over all rows, in the start that was kept. It ends with
        `distortion_`, which is its only value where no such iteration ran.
    outliers_ : bool array of shape (n_samples,)
        The rows that `trim` left out, if it is above zero. They keep their nearest label.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : array of shape (n_features,)
        The names of the columns, after a fit on a data frame whose names are strings.

    Examples
    --------
    >>> model = KMeans(2, random_state=0).fit([[0, 0], [0, 2], [9, 0], [9, 2]])
    >>> model.cluster_centers_.tolist(), model.distortion_
    ([[0.0, 1.0], [9.0, 1.0]], 1.0)
    >>> model.predict([[8, 5]]).tolist()
    [1]
    """

    cluster_centers_: Array
    labels_: Array
    inertia_: float
    distortion_: float
    cluster_sizes_: Array
    n_iter_: int
    converged_: bool
    history_: Array
    outliers_: Array
    n_features_in_: int
    feature_names_in_: Array

    def __init__(
        self,
        n_clusters: int = 8,
        *,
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
        extra_iter: int = 0,
        nan_policy: str = "raise",
        trim: float = 0.0,
    ) -> None:
        self.n_clusters = n_clusters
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
        self.extra_iter = extra_iter
        self.nan_policy = nan_policy
        self.trim = trim

    @classmethod
    def from_centers(cls, centers: Any, **params: Any) -> Self:
        """Return a model that predicts, transforms and scores with a copy of `centers`.

        Parameters
        ----------
        centers : array of shape (K, n_features)
            The centres, in the order of their labels.
        **params
            Other parameters of `KMeans`, such as `metric`.

        Returns
        -------
        KMeans
            With `cluster_centers_`, and no attribute that describes rows.

        Examples
        --------
        >>> KMeans.from_centers([[0, 0], [6, 8]]).predict([[5, 5]]).tolist()
        [1]
        """
        array = as_centers(centers, "centers")
        if params.get("metric") != "cosine":  # there only their directions count
            check_spread([array], 1, "The centres")
        model = cls(len(array), **params)
        model.cluster_centers_, model.n_features_in_ = array, array.shape[1]
        if (names := column_names(centers)) is not None:
            model.feature_names_in_ = names
        return model

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster the rows of X.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The rows, which are never changed. A Dask array stays on its workers.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,) or None
            How much each row counts.

        Returns
        -------
        KMeans
            This estimator.

        Examples
        --------
        >>> KMeans(2).fit([[0], [2], [9]], sample_weight=[3, 1, 1]).cluster_centers_.tolist()
        [[0.5], [9.0]]
        """
        solution, rows = self._solved(X, sample_weight, settings_of(self))
        with _locks.get(self) or nullcontext():
            self._adopt(solution, rows, X)
        return self

    def _solved(self, X: Any, sample_weight: Any, settings: Settings) -> tuple[Solution, Source]:
        check_init_names(self.init, X)
        if variant := self._needs_all_rows():
            refuse_dask(X, variant, "compute it first")
        with self._source(X, sample_weight) as rows:
            rows.require(settings.k)
            solution = self._solve(rows, sample_weight, settings)
            rows.check_spread(solution.inertia)
        return solution, rows

    def _solve(self, rows: Source, sample_weight: Any, settings: Settings) -> Solution:
        if settings.trim:
            require_kept(rows.local(), settings.trim, settings.k)
        return fit(rows, settings)

    @available(lambda model: model._needs_all_rows())
    def partial_fit(
        self, X: Any, y: Any = None, sample_weight: Any = None, *, decay: float = 1.0
    ) -> Self:
        """Learn from one more chunk of a stream.

        Chunks may have any size and come in any order, and memory stays bounded. The centres
        describe all rows so far; `labels_`, `inertia_`, `distortion_` and `cluster_sizes_`
        describe this chunk. A fitted model goes on from its centres, and `fit` starts afresh.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The chunk.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,) or None
            How much each row counts.
        decay : float
            Above 0 and at most 1: all that was learnt before this chunk counts that much less.

        Returns
        -------
        KMeans
            This estimator.

        Examples
        --------
        >>> KMeans(1).partial_fit([[0], [2]]).partial_fit([[7]]).cluster_centers_.tolist()
        [[3.0]]
        """
        refuse_dask(X, "partial_fit", "use fit, or pass one computed chunk at a time")
        settings, decay = settings_of(self), share("decay", decay, excluded=0)
        if hasattr(self, "cluster_centers_"):
            check_names(self, column_names(X))
        rows = as_rows(X, sample_weight, thread_count(self.n_threads), self.metric)
        with _locks.setdefault(self, threading.RLock()), rows:
            own = vars(self)
            if fitted := "cluster_centers_" in own:
                stream = self._stream_from(rows, self._centers_for(rows), settings).faded(decay)
            else:
                check_init_names(self.init, X)
                stream = begin(rows, settings)
            stream, solution = absorb(stream, rows, settings)
            names = own.get("feature_names_in_") if fitted else column_names(X)
            optional = {"feature_names_in_": names, "_stream": stream.state()}
            self._become(solution, rows.n_features, rows.total_weight, **optional)
        return self

    def _needs_all_rows(self) -> str:
        return "trim" if self.trim else "" if self.nan_policy == "raise" else "nan_policy"

    def _stream_from(self, rows: Rows, centers: Array, settings: Settings) -> Stream:
        if len(centers) != settings.k:
            raise ValueError(
                f"n_clusters is {settings.k}, but the model has {len(centers)} centres: "
                "partial_fit cannot change their number."
            )
        centers = admit(rows, as_centers(centers, "cluster_centers_"))
        if state := vars(self).get("_stream"):
            return Stream(centers, **state)
        weights = vars(self).get("_cluster_weights")
        known = weights is not None and len(weights) == len(centers)
        return resume(rows, centers, weights if known else None, settings)

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return each row's label.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,) or None
            How much each row counts.

        Returns
        -------
        int32 array of shape (n_samples,)
            `labels_`.

        Examples
        --------
        >>> KMeans(2).fit_predict([[9], [0], [2]]).tolist()
        [1, 0, 0]
        """
        return self.fit(X, sample_weight=sample_weight).labels_

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """Fit, and return the distance from each row to each centre.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            The rows.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,) or None
            How much each row counts.

        Returns
        -------
        array of shape (n_samples, K)
            As from `transform`.

        Examples
        --------
        >>> KMeans(2).fit_transform([[9], [0], [2]]).tolist()
        [[8.0, 0.0], [1.0, 9.0], [1.0, 7.0]]
        """
        return self.fit(X, sample_weight=sample_weight).transform(X)

    def _adopt(self, solution: Solution, rows: Source, X: Any) -> None:
        """Take on a fit of `rows`, with the names of X's columns and rows."""
        if solution.n_empty:
            k = len(solution.centers)
            warn(
                f"Number of distinct clusters ({k - solution.n_empty}) found smaller than "
                f"n_clusters ({k}). Possibly due to duplicate points in X.",
                ConvergenceWarning,
            )
        self._become(solution, rows.n_features, rows.total_weight, **names_of(X))

    def _become(self, solution: Solution, d: int, weight: float | None, **optional: Any) -> None:
        """Change all attributes in one step, so that a failure leaves the estimator as it was."""
        optional["outliers_"] = solution.trimmed
        if weight is None or solution.trimmed is not None:
            distortion = solution.history[-1]
        else:
            distortion = solution.inertia / (weight or 1)
        own = dict(
            self.__dict__,
            cluster_centers_=solution.centers,
            labels_=solution.labels,
            inertia_=solution.inertia,
            distortion_=distortion,
            cluster_sizes_=solution.sizes,
            n_iter_=solution.outcome.n_iter,
            converged_=solution.outcome.converged,
            history_=np.array([*solution.history[:-1], distortion]),
            n_features_in_=d,
            _cluster_weights=solution.weights,
        )
        for name in "feature_names_in_", "outliers_", "_row_index", "_stream":
            own[name] = optional.get(name)
            if own[name] is None:
                del own[name]
        self.__dict__ = own


def names_of(X: Any) -> dict[str, Any]:
    """What a model keeps of the names of X's columns and rows."""
    if type(X) is np.ndarray:
        return {}
    return {"feature_names_in_": column_names(X), "_row_index": row_index(X)}
