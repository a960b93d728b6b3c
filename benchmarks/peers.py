"""How each library is called. Every fit ends with centres and a label for every row."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np

Clustering = tuple[np.ndarray, np.ndarray]  # centres and labels


class Estimator:
    """A library with scikit-learn's interface."""

    dtype = None  # takes rows as they come

    def __init__(self, module: str) -> None:
        self.KMeans = import_module(module).KMeans

    def fit(self, X: np.ndarray, k: int, seed: int, **params) -> Clustering:
        model = self.KMeans(k, random_state=seed, **params).fit(X)
        return model.cluster_centers_, model.labels_

    def lloyd(self, X: np.ndarray, start: np.ndarray, iterations: int) -> Clustering:
        return self.fit(X, len(start), 0, init=start.copy(), max_iter=iterations, tol=0)

    def model(self, centers: np.ndarray):
        """Fitted to copies of the centres, which leaves them where they are."""
        return self.KMeans(len(centers), init=centers, max_iter=1).fit(centers.repeat(2, axis=0))


class Faiss:
    dtype = np.float32

    def __init__(self, module: str) -> None:
        from fastkm._kernels._cpu import runnable_builds

        # Its own OpenBLAS, which loads next, takes recent processors for very old ones.
        for build, core in [("avx512", "SkylakeX"), ("avx2", "Haswell")]:
            if build in runnable_builds():
                os.environ.setdefault("OPENBLAS_CORETYPE", core)
        self.faiss = import_module(module)

    def fit(self, X: np.ndarray, k: int, seed: int, start=None, **params) -> Clustering:
        kmeans = self.faiss.Kmeans(X.shape[1], k, seed=seed, min_points_per_centroid=0, **params)
        kmeans.train(X, init_centroids=start)
        return kmeans.centroids, kmeans.assign(X)[1]

    def lloyd(self, X: np.ndarray, start: np.ndarray, iterations: int) -> Clustering:
        return self.fit(X, len(start), 0, start, niter=iterations, max_points_per_centroid=len(X))

    def model(self, centers: np.ndarray):
        index = self.faiss.IndexFlatL2(centers.shape[1])
        index.add(centers)
        return SimpleNamespace(predict=lambda X: index.assign(X, 1).ravel())


class SuperKMeans:
    dtype = np.float32

    def __init__(self, module: str) -> None:
        self.SuperKMeans = import_module(module).SuperKMeans

    def fit(self, X: np.ndarray, k: int, seed: int, exact: bool = True, **params) -> Clustering:
        kmeans = self.SuperKMeans(k, X.shape[1], seed=seed, **params)
        centers = kmeans.train(X)
        return centers, (kmeans.assign if exact else kmeans.assign_training_points)(X, centers)

    def lloyd(self, X: np.ndarray, start: np.ndarray, iterations: int) -> Clustering:
        """It takes no centres, so it starts from random rows of its own."""
        every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
        every_pass = {"iters": iterations, "early_termination": False, "hierarchical": False}
        return self.fit(X, len(start), 0, **every_row, **every_pass)

    def model(self, centers: np.ndarray):
        kmeans = self.SuperKMeans(*centers.shape)
        return SimpleNamespace(predict=lambda X: kmeans.assign(X, centers))


LIBRARIES = {
    "fastkm": (Estimator, "fastkm"),
    "NumPy": (Estimator, "benchmarks.baseline"),
    "scikit-learn": (Estimator, "sklearn.cluster"),
    "oneDAL": (Estimator, "sklearnex.cluster"),
    "faiss": (Faiss, "faiss"),
    "SuperKMeans": (SuperKMeans, "superkmeans"),
}


def installed(name: str) -> bool:
    return find_spec(LIBRARIES[name][1].partition(".")[0]) is not None


@cache
def load(name: str) -> Estimator | Faiss | SuperKMeans:
    adapter, module = LIBRARIES[name]
    return adapter(module)
