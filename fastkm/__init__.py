"""Fast, exact k-means for the CPU."""

from ._estimator import KMeans
from ._functions import k_means, kmeans_plusplus
from ._kernels import kernel_build

__all__ = ["KMeans", "k_means", "kernel_build", "kmeans_plusplus"]
