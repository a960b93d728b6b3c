"""Fast, exact k-means for the CPU."""

from ._api.functions import k_means, kmeans_plusplus
from ._api.kmeans import KMeans
from ._api.sweep import sweep
from ._api.sweep_result import SweepResult
from ._kernels import kernel_build
from ._report.summary import Summary
from ._runtime.errors import ConvergenceWarning, NotFittedError

__version__ = "0.2.0"
__all__ = [
    "ConvergenceWarning",
    "KMeans",
    "NotFittedError",
    "Summary",
    "SweepResult",
    "k_means",
    "kernel_build",
    "kmeans_plusplus",
    "sweep",
]
