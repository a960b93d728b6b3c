"""Many centres at a fraction of the cost: coarse clusters, each clustered on its own."""

import math

import numpy as np

from .._data import Rows
from .._engine import nearest
from .._engine.lloyd import StoppingRule, lloyd
from .._engine.local import LocalAssignment
from .._runtime import parallel
from .._runtime.random import RandomGenerator, generator
from .._runtime.types import Array
from .sampling import coreset
from .seeding import kmeans_plusplus

ROWS_PER_COARSE = 128  # that place the coarse centres
ROWS_PER_SEED = 8
STOP = StoppingRule(max_iter=4, tol=1e-3, relaxation=1.8)
SPHERICAL_ITERATIONS = 6  # centres of length one take longer to leave their seeds


def two_level(rows: Rows, k: int, max_iter: int, rng: RandomGenerator) -> tuple[Array, int]:
    """k centres, each trained only against those in its coarse cluster, and `n_iter`."""
    n_coarse = math.isqrt(k)
    coarse = _cluster(coreset(rows, ROWS_PER_COARSE * n_coarse, 1, rng), n_coarse, rng)
    center_coarse = np.repeat(np.arange(n_coarse), _allot(coarse, k))
    centers, labels = coarse.refresh_means()[center_coarse], np.zeros(rows.n, np.int32)
    iterations = SPHERICAL_ITERATIONS if rows.spherical else STOP.max_iter
    alone, stop = rows.on_one_thread(), STOP._replace(max_iter=min(iterations, max_iter))

    def train(members: Array, own: Array, seed: int | None) -> int:
        if len(members) and len(own) and (local := alone.subset(members)).total_weight > 0:
            start = centers[own] if seed is None else _seeds(local, len(own), generator(seed))
            assignment = LocalAssignment(local, start)
            n_iter = lloyd(assignment, stop).n_iter
            centers[own] = assignment.refresh_means()
            labels[members] = own[assignment.labels]
            return n_iter
        return 0

    def train_all(row_coarse: Array, center_coarse: Array, seeds: list[int | None]) -> int:
        groups = _groups(row_coarse, n_coarse), _groups(center_coarse, n_coarse)
        largest_first = sorted(zip(*groups, seeds, strict=True), key=lambda task: -len(task[0]))
        return max(parallel.run(train, largest_first, rows.threads))

    row_coarse = nearest.labels(rows, coarse.centers)
    train_all(row_coarse, center_coarse, [rng.seed() for _ in range(n_coarse)])
    # New borders let rows cross the old ones. Drawing them again costs more than iterating does.
    center_coarse = _cluster(rows.like(centers.copy()), n_coarse, rng).labels
    return centers, train_all(center_coarse[labels], center_coarse, [None] * n_coarse)


def _seeds(rows: Rows, k: int, rng: RandomGenerator) -> Array:
    part = coreset(rows, ROWS_PER_SEED * k, 1, rng)
    return part.take(kmeans_plusplus(part, k, rng, trials=2))


def _cluster(rows: Rows, k: int, rng: RandomGenerator) -> LocalAssignment:
    assignment = LocalAssignment(rows, _seeds(rows, k, rng))
    lloyd(assignment, STOP)
    return assignment


def _allot(coarse: LocalAssignment, k: int) -> Array:
    """One centre each, and the rest by the geometric mean of weight and error."""
    claims = np.sqrt(coarse.sums.cluster_errors) * np.sqrt(coarse.sums.weights)
    shares = (claims if claims.any() else coarse.sums.weights).cumsum()
    ends = np.rint(shares / shares[-1] * (k - len(claims)))
    return np.asarray(1 + np.diff(ends, prepend=0), np.intp)


def _groups(labels: Array, count: int) -> list[Array]:
    order = labels.astype(np.uint16).argsort(kind="stable")  # a radix sort, at this width
    return np.split(order, np.bincount(labels, minlength=count).cumsum()[:-1])
