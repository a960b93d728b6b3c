"""Fast, exact k-means for the CPU."""

from ._errors import ConvergenceWarning, NotFittedError
from ._estimator import KMeans
from ._functions import k_means, kmeans_plusplus
from ._kernels import kernel_build
from ._report import Summary
from ._result import SweepResult
from ._sweep import sweep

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
