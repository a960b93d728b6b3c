"""Fast, exact k-means for the CPU."""

from ._estimator import KMeans
from ._functions import k_means, kmeans_plusplus
from ._kernels import kernel_build
from ._result import SweepResult
from ._sweep import sweep

__all__ = ["KMeans", "SweepResult", "k_means", "kernel_build", "kmeans_plusplus", "sweep"]
