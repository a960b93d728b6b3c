"""Many centres at a fraction of the cost: districts of rows, each clustered on its own."""

import math

import numpy as np

from . import _parallel
from ._data import Partition, Rows
from ._lloyd import StoppingRule, lloyd
from ._sampling import sample
from ._seeding import kmeans_plusplus
from ._settings import generator
from ._types import Array, Luck

ROWS_PER_DISTRICT = 128  # that place the districts
ROWS_PER_SEED = 8
STOP = StoppingRule(max_iter=4, tol=1e-3, stride=1.8)


def two_level(rows: Rows, k: int, max_iter: int, rng: Luck) -> tuple[Array, int]:
    """k centres, each trained only against those in its district, and the last iterations."""
    n_districts = math.isqrt(k)
    coarse = _cluster(sample(rows, ROWS_PER_DISTRICT * n_districts, rng), n_districts, rng)
    center_district = np.repeat(np.arange(n_districts), _allot(coarse, k))
    centers, labels = coarse.exact_means()[center_district], np.zeros(rows.n, np.int32)
    alone, stop = rows.on_one_thread(), STOP._replace(max_iter=min(STOP.max_iter, max_iter))

    def train(members: Array, own: Array, seed: int | None) -> int:
        if len(members) and len(own) and (local := alone.subset(members)).total_weight > 0:
            start = centers[own] if seed is None else _seeds(local, len(own), generator(seed))
            partition = Partition(local, start)
            n_iter = lloyd(partition, stop).n_iter
            centers[own] = partition.exact_means()
            labels[members] = own[partition.labels]
            return n_iter
        return 0

    def train_all(row_district: Array, center_district: Array, seeds: list[int | None]) -> int:
        groups = _groups(row_district, n_districts), _groups(center_district, n_districts)
        largest_first = sorted(zip(*groups, seeds, strict=True), key=lambda task: -len(task[0]))
        return max(_parallel.run(train, largest_first, rows.threads))

    row_district = rows.labels(coarse.centers)
    train_all(row_district, center_district, [rng.seed() for _ in range(n_districts)])
    # New borders let rows cross the old ones. Drawing them again costs more than iterating does.
    center_district = _cluster(rows.like(centers.copy()), n_districts, rng).labels
    return centers, train_all(center_district[labels], center_district, [None] * n_districts)


def _seeds(rows: Rows, k: int, rng: Luck) -> Array:
    part = sample(rows, ROWS_PER_SEED * k, rng)
    return part.take(kmeans_plusplus(part, k, rng, trials=2))


def _cluster(rows: Rows, k: int, rng: Luck) -> Partition:
    partition = Partition(rows, _seeds(rows, k, rng))
    lloyd(partition, STOP)
    return partition


def _allot(districts: Partition, k: int) -> Array:
    """One centre each, and the rest by the geometric mean of weight and error."""
    claims = np.sqrt(districts.tally.cluster_errors) * np.sqrt(districts.tally.weights)
    shares = (claims if claims.any() else districts.tally.weights).cumsum()
    ends = np.rint(shares / shares[-1] * (k - len(claims)))
    return np.asarray(1 + np.diff(ends, prepend=0), np.intp)


def _groups(districts: Array, count: int) -> list[Array]:
    order = districts.astype(np.uint16).argsort(kind="stable")  # a radix sort, at this width
    return np.split(order, np.bincount(districts, minlength=count).cumsum()[:-1])
