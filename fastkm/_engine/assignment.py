"""What the Lloyd loop asks of rows that are assigned to centres, wherever and however they are."""

from abc import abstractmethod
from typing import Any

import numpy as np

from .._data import Source
from .._runtime.types import Array
lazy from .._kernels.targets.baseline import ClusterSums


class Assignment:
    """Every row in a cluster, and each cluster's sums. A variant of k-means is a subclass."""

    rows: Source
    centers: Array
    sums: ClusterSums
    moved: int  # rows that the last pass moved
    history: list[float] | None = None  # J after each iteration, if that is wanted
    is_trained = False  # whether the first centres are so good that their move shifts few rows
    _variance: float | None = None

    @property
    @abstractmethod
    def labels(self) -> Array: ...

    @abstractmethod
    def move(self, centers: Array) -> int:
        """Follow the centres to new places; return how many rows changed cluster."""

    @abstractmethod
    def reorder(self, order: Array) -> int:
        """Renumber the clusters; return how many tied rows changed sides."""

    @abstractmethod
    def farthest(self, count: int) -> Array:
        """Up to `count` rows that lie off their centres, farthest first and one a cluster."""

    @abstractmethod
    def refresh_sums(self) -> bool:
        """Sum afresh where rounding could show in a mean, as -1e-17 for 0; return if anywhere."""

    def conclude(self) -> None:
        """After the last iteration."""

    @property
    def trimmed(self) -> Array | None:
        """Which rows are in no sum."""
        return None

    @property
    def inertia(self) -> float:
        return self.sums.inertia(self.centers)

    @property
    def variance(self) -> float:
        """The mean over columns of the rows' weighted variance."""
        if self._variance is None:
            self._variance = self.sums.variance() / self.rows.n_features
        return self._variance

    def refresh_means(self, dtype: Any = None) -> Array:
        """Refresh the sums, and return means that are fit to be a result."""
        self.refresh_sums()
        return self.sums.means(np.asarray(self.centers, dtype))
