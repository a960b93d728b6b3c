"""Many centres at a fraction of the cost: districts of rows, each clustered on its own."""

from __future__ import annotations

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


def two_level(rows: Rows, k: int, rng: Luck) -> Array:
    """k centres, each trained only against those in its district."""
    n_districts = math.isqrt(k)
    coarse = _cluster(sample(rows, ROWS_PER_DISTRICT * n_districts, rng), n_districts, rng)
    center_district = np.repeat(np.arange(n_districts), _allot(coarse, k))
    centers, labels = coarse.centers[center_district], np.zeros(rows.n, np.int32)
    alone = rows.on_one_thread()

    def train(members: Array, own: Array, seed: int | None) -> None:
        if len(members) and len(own) and (local := alone.subset(members)).total_weight > 0:
            start = None if seed is not None else centers[own]
            partition = _cluster(local, len(own), generator(seed or 0), start)
            centers[own] = partition.tally.means(partition.centers)[0]
            labels[members] = own[partition.labels]

    def train_all(row_district: Array, center_district: Array, seeds: list[int | None]) -> None:
        groups = _groups(row_district, n_districts), _groups(center_district, n_districts)
        largest_first = sorted(zip(*groups, seeds, strict=True), key=lambda task: -len(task[0]))
        _parallel.run(train, largest_first, rows.threads)

    row_district = rows.labels(coarse.centers)
    train_all(row_district, center_district, [rng.seed() for _ in range(n_districts)])
    # New borders let rows cross the old ones. Drawing them again costs more than iterating does.
    center_district = _cluster(rows.like(centers.copy()), n_districts, rng).labels
    train_all(center_district[labels], center_district, [None] * n_districts)
    return centers


def _cluster(rows: Rows, k: int, rng: Luck, start: Array | None = None) -> Partition:
    if start is None:
        part = sample(rows, ROWS_PER_SEED * k, rng)
        start = part.take(kmeans_plusplus(part, k, rng, trials=2))
    partition = Partition(rows, start)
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
