"""K-means as a careful NumPy user writes it: matrix products, a block of rows at a time."""

from typing import Self

import numpy as np

from .data import blocks


class KMeans:
    """The part of scikit-learn's estimator that the benchmarks call. `tol` is as it is there."""

    def __init__(self, n_clusters, *, init=None, max_iter=300, tol=1e-4, random_state=None):
        self.k, self.init, self.max_iter, self.tol = n_clusters, init, max_iter, tol
        self.rng = np.random.default_rng(random_state)

    def fit(self, X: np.ndarray) -> Self:
        self.cluster_centers_ = self._seed(X) if self.init is None else self.init.copy()
        negligible = self.tol and self.tol * X[:: len(X) // 10_000 + 1].var(axis=0).mean()
        for _ in range(self.max_iter):
            before = self.cluster_centers_
            self.cluster_centers_ = self._means(X, self.predict(X))
            if np.square(self.cluster_centers_ - before).sum() <= negligible:
                break
        self.labels_ = self.predict(X)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        labels = np.empty(len(X), np.intp)
        for block, scores in self._scores(X):
            scores.argmin(axis=1, out=labels[block])
        return labels

    def transform(self, X: np.ndarray) -> np.ndarray:
        distances = np.empty((len(X), self.k), X.dtype)
        for block, scores in self._scores(X):
            scores += np.einsum("ij,ij->i", X[block], X[block])[:, None]
            np.sqrt(np.maximum(scores, 0, out=scores), out=distances[block])
        return distances

    def _scores(self, X: np.ndarray):
        """Squared distances, less each row's squared norm."""
        squares = np.square(self.cluster_centers_).sum(axis=1)
        doubled = -2 * self.cluster_centers_.T
        for block in blocks(len(X), self.k):
            scores = X[block] @ doubled
            scores += squares
            yield block, scores

    def _means(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        d = X.shape[1]
        sums = np.zeros(self.k * d)
        for block in blocks(len(X), d):
            cells = labels[block, None] * d + np.arange(d)
            sums += np.bincount(cells.ravel(), X[block].ravel(), len(sums))
        counts = np.bincount(labels, minlength=self.k)[:, None]
        return np.divide(
            sums.reshape(-1, d), counts, self.cluster_centers_.copy(), where=counts > 0
        )

    def _seed(self, X: np.ndarray) -> np.ndarray:
        """k-means++."""
        squares, nearest = np.einsum("ij,ij->i", X, X), np.inf
        picks = [self.rng.integers(len(X))]
        while len(picks) < self.k:
            nearest = np.minimum(nearest, squares - 2 * (X @ X[picks[-1]]) + squares[picks[-1]])
            odds = nearest.clip(0).cumsum(dtype=float)
            picks.append(odds.searchsorted(self.rng.random() * odds[-1]))
        return X[picks]
