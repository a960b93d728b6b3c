"""Fast, exact k-means for the CPU."""

from ._api.constrained import ConstrainedKMeans
from ._api.functions import k_means, kmeans_plusplus, silhouette_samples
from ._api.index import CenterIndex
from ._api.kmeans import KMeans
from ._api.many import ManyKMeans, fit_many
from ._api.sweep import sweep
from ._api.sweep_result import SweepResult
from ._kernels import kernel_build
from ._report.summary import Summary
from ._runtime.errors import ConvergenceWarning, NotFittedError

__version__ = "0.2.0"
__all__ = [
    "CenterIndex",
    "ConstrainedKMeans",
    "ConvergenceWarning",
    "KMeans",
    "ManyKMeans",
    "NotFittedError",
    "Summary",
    "SweepResult",
    "fit_many",
    "k_means",
    "kernel_build",
    "kmeans_plusplus",
    "silhouette_samples",
    "sweep",
]
