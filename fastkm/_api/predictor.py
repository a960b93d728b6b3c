"""What a model does once it has centres."""

from typing import Any

lazy from matplotlib.axes import Axes

from .. import _kernels
from .._data import METRICS, Source, as_source, is_dask, refuse_dask
from .._data.frames import column_names
from .._data.validate import as_centers, as_dense
from .._engine import dispatch
from .._engine.packing import admit
from .._report.plot import draw_clusters
from .._report.summary import Summary, summarize
from .._runtime import parallel
from .._runtime.errors import not_fitted
from .._runtime.types import Array
from .parameters import share, thread_count
from .protocol import Estimator, check_names


class Predictor(Estimator):
    metric: str
    n_threads: int | None
    nan_policy: str
    trim: float

    def predict(self, X: Any) -> Array:
        """Return the index of each row's nearest centre.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Any rows, however few.

        Returns
        -------
        int32 array of shape (n_samples,)
            Ties go to the lowest index.

        Examples
        --------
        >>> model = KMeans.from_centers([[0, 0], [6, 8]])
        >>> model.predict([[5, 5], [3, 4]]).tolist()
        [1, 0]
        """
        own = self.__dict__
        if own["metric"] in METRICS and "feature_names_in_" not in own:
            centers, spherical = own.get("cluster_centers_"), own["metric"] == "cosine"
            labels = _kernels.active.label_small(X, centers, spherical, self._hire)
            if labels is not None:
                return labels
        rows, centers = self._against(X)
        with rows:
            return dispatch.labels(rows, centers)

    def transform(self, X: Any) -> Array:
        """Return the distance, not squared, from each row to each centre.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Any rows.

        Returns
        -------
        array of shape (n_samples, K)
            Or a data frame, after `set_output`.

        Examples
        --------
        >>> model = KMeans.from_centers([[0, 0], [6, 8]])
        >>> model.transform([[0, 8]]).tolist()
        [[8.0, 6.0]]
        """
        rows, centers = self._against(X)
        with rows:
            distances: Array = self._as_output(dispatch.distances(rows, centers), X)
        return distances

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return minus the weighted sum of squared distances to the nearest centre.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Any rows.
        y : None
            Ignored.
        sample_weight : array of shape (n_samples,) or None
            How much each row counts.

        Returns
        -------
        float
            Higher is better.

        Examples
        --------
        >>> model = KMeans.from_centers([[0, 0], [6, 8]])
        >>> model.score([[0, 1], [6, 6]])
        -5.0
        """
        rows, centers = self._against(X, sample_weight)
        with rows:
            if trim := share("trim", self.trim, excluded=1):
                refuse_dask(X, "trim", "compute it first")
                return -dispatch.assign(rows, centers, trim=trim).inertia
            return -dispatch.inertia(rows, centers)

    def summary(self, X: Any, *, sample_weight: Any = None, feature_names: Any = None) -> Summary:
        """Describe each cluster, and what sets it apart.

        Parameters
        ----------
        X : array, sparse matrix or data frame with n_samples rows
            Any table with the training rows, so a fit on scaled data reads in original units.
        sample_weight : array of shape (n_samples,) or None
            How much each row counts in shares and means.
        feature_names : sequence of str or None
            Names for an array's columns, such as the terms of sparse text.

        Returns
        -------
        Summary
            It prints as a table.

        Examples
        --------
        >>> X = [[0], [2], [9]]
        >>> KMeans(2).fit(X).summary(X).maxima.tolist()
        [[2.0], [9.0]]
        """
        return summarize(self, X, sample_weight, feature_names, thread_count(self.n_threads))

    def plot(self, X: Any, ax: Axes | None = None) -> Axes:
        """Draw the rows by cluster, with the centres; on principal axes above two columns.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Rows in the units of the fit.
        ax : matplotlib Axes or None
            Where to draw. By default, in a new figure.

        Returns
        -------
        matplotlib Axes
            With the picture.

        Examples
        --------
        >>> model = KMeans.from_centers([[0, 0], [6, 8]])
        >>> model.plot([[1, 1], [5, 7]]).get_title()
        'K = 2'
        """
        return draw_clusters(*self._against(X), X, ax)

    def _hire(self, wakes: bool) -> int:
        return parallel.hire(thread_count(self.n_threads), wakes)

    def _against(self, X: Any, sample_weight: Any = None) -> tuple[Source, Array]:
        """Rows and centres, checked against each other, in the columns that either uses."""
        if not hasattr(self, "cluster_centers_"):
            raise not_fitted(self)
        check_names(self, column_names(X))
        with self._source(X, sample_weight) as given:
            centers = self._centers_for(given)
            rows = given.narrowed(centers)
            return rows, admit(
                rows,
                as_centers(centers, "cluster_centers_", None, rows.narrow(centers), is_dask(X)),
            )

    def _centers_for(self, rows: Source) -> Array:
        """The centres, which users may have edited, if they are as wide as the rows."""
        centers = as_dense(self.cluster_centers_, "cluster_centers_")
        if rows.d != centers.shape[1]:
            raise ValueError(
                f"X has {rows.d} features, but {type(self).__name__} is expecting "
                f"{centers.shape[1]} features as input."
            )
        return centers

    def _source(self, X: Any, sample_weight: Any) -> Source:
        threads = thread_count(self.n_threads)
        return as_source(X, sample_weight, threads, self.metric, self.nan_policy)
