"""Centres prepared once, for serving."""

from typing import Any

import numpy as np

from .. import _kernels
from .._data import Rows, as_rows, refuse_dask
from .._data.frames import column_names
from .._engine.packing import admit
from .._runtime import cost
from .._runtime.public import PICKLE_FORMAT, public, stored_format
from .._runtime.types import Array
from .kmeans import KMeans
from .parameters import MOST_CLUSTERS, thread_count, whole
from .protocol import check_names
lazy from .._kernels.targets.baseline import Tiles

DENSE_VALUES = 1 << 20  # of sparse rows that are made dense at once
PROBED_ROWS = 12


@public
class CenterIndex:
    """An immutable copy of some centres that finds the nearest of them quickly, and exactly.

    It is safe to share between threads, and pickles as its centres.

    Parameters
    ----------
    centers : array of shape (K, n_features)
        The centres, such as a model's `cluster_centers_`.
    metric : {"euclidean", "cosine"}
        As for `KMeans`.
    n_threads : int or None
        As for `KMeans`.

    Attributes
    ----------
    centers : read-only array of shape (K, n_features)
        The copy.
    metric : str
        The metric.

    Examples
    --------
    >>> CenterIndex([[0, 0], [6, 8], [0, 9]]).predict([[5, 5]]).tolist()
    [1]
    """

    def __init__(
        self, centers: Any, *, metric: str = "euclidean", n_threads: int | None = None
    ) -> None:
        self._model = model = KMeans.from_centers(centers, metric=metric, n_threads=n_threads)
        own, threads = model.cluster_centers_, thread_count(n_threads)
        whole("The number of centres", len(own), most=MOST_CLUSTERS)
        model.cluster_centers_ = np.frombuffer(own.tobytes(), own.dtype).reshape(own.shape)
        self._named = hasattr(model, "feature_names_in_")
        own = admit(as_rows(own[:1], None, 1, metric), model.cluster_centers_)
        with as_rows(own, None, threads) as rows:
            kernels, tiles = _kernels.active, _prepared(rows)
            lowest = cost.lowest_precision(rows.n, own, reused=False, approximate=False)
            packed = kernels.PackedCenters(rows.kernel, own, max(lowest, tiles.precision))
            self._server = kernels.Server(tiles, packed, metric == "cosine")

    @property
    def centers(self) -> Array:
        return self._model.cluster_centers_.view()

    @property
    def metric(self) -> str:
        return self._model.metric

    def predict(self, X: Any) -> Array:
        """Return the index of each row's nearest centre, as `KMeans.predict` does.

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
        >>> CenterIndex([[1, 0], [0, 1]], metric="cosine").predict([[2, 7]]).tolist()
        [1]
        """
        labels = None if self._named else self._server.predict(X)
        return self._model.predict(X) if labels is None else labels

    def search(self, X: Any, n: int) -> tuple[Array, Array]:
        """Return each row's n nearest centres, nearest first, with ties by index.

        Parameters
        ----------
        X : array, sparse matrix or data frame of shape (n_samples, n_features)
            Any rows, however few.
        n : int
            From 1 to the number of centres.

        Returns
        -------
        distances : array of shape (n_samples, n)
            Not squared, as from `KMeans.transform`.
        indices : int32 array of shape (n_samples, n)
            The centres.

        Examples
        --------
        >>> distances, indices = CenterIndex([[0, 0], [6, 8], [0, 9]]).search([[0, 8]], 2)
        >>> distances.tolist(), indices.tolist()
        ([[1.0, 6.0]], [[2, 1]])
        """
        model = self._model
        n = whole("n", n, most=len(model.cluster_centers_))
        try:
            found = None if self._named else self._server.search(X, n)
        except ValueError:
            found = None
        if found is not None:
            return found
        refuse_dask(X, "search", "call it on each block, with map_blocks")
        check_names(model, column_names(X))
        with as_rows(X, None, thread_count(model.n_threads), model.metric) as rows:
            model._centers_for(rows)
            step = max(DENSE_VALUES // rows.d, 1) if rows.sparse else rows.n
            pieces = (rows.array[start : start + step] for start in range(0, rows.n, step))
            dense = (piece.toarray() if rows.sparse else np.asarray(piece) for piece in pieces)
            parts: list[Any] = [self._server.search(piece, n) for piece in dense]
        distances, indices = map(np.concatenate, zip(*parts, strict=True))
        return distances, indices

    def __repr__(self) -> str:
        k, d = self.centers.shape
        return f"CenterIndex({k} centres of {d} columns, metric={self.metric!r})"

    def __getstate__(self) -> dict[str, Any]:
        model = self._model
        state = {"format": PICKLE_FORMAT, "centers": model.cluster_centers_, "metric": model.metric}
        return state | {"n_threads": model.n_threads, "names": vars(model).get("feature_names_in_")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        stored_format(state)
        CenterIndex.__init__(
            self, state["centers"], metric=state["metric"], n_threads=state["n_threads"]
        )
        if state["names"] is not None:
            self._model.feature_names_in_, self._named = state["names"], True


def _prepared(centers: Rows) -> Tiles:
    """In the lowest precision that rules out most centres, going by a few of them as rows."""
    k, d, kernels = centers.n, centers.d, _kernels.active
    probes, n = centers.array[:: -(-k // PROBED_ROWS)], min(k, 2)
    tiles = kernels.Tiles(centers.kernel, cost.BYTES if kernels.suits_bytes(d) else cost.SINGLE)
    while (server := kernels.Server(tiles, None, False)).search(probes, n):
        if not cost.too_coarse(tiles.precision, server.close_calls / len(probes), k, d):
            break
        tiles = kernels.Tiles(centers.kernel, tiles.precision + 1)
    return tiles
