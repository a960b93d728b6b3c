"""Streams: running means, and a bounded sample on which the centres are searched for again.

Running means alone stay in the optimum that the first chunks chose. So some rows of each chunk
join a weighted sample, which is clustered anew whenever the stream has grown or changed enough.
Nothing here changes a `Stream` or its arrays, so a failed call costs nothing.
"""

from __future__ import annotations

import math
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from . import _fit
from ._data import Partition, Rows, as_rows
from ._lloyd import Outcome, StoppingRule, lloyd
from ._sampling import summary
from ._search import DEPTH, LARGEST_DEPTH, breathe
from ._seeding import Seeds
from ._settings import Settings, generator
from ._types import Array, Generator

# In the sample. With m of them, chance adds about 2 / m to the distortion.
ROWS_PER_CLUSTER = {"fast": 32, "best": 512}
USUAL_ROWS_PER_CLUSTER = 64
FEWEST_ROWS = 2048
TRUSTED_ROWS_PER_CLUSTER = 16  # that must arrive before given centres are searched away from
GROWTH = 4  # of the total weight, after which the sample is clustered again
DRIFT = 0.03  # a change in J by this share does the same; less follows a sorted stream more closely
SURPRISE = 1.1  # times J, above which a chunk is worth a pass to find its distant rows
SLACK = 2.5  # times its size that the sample may reach before it is thinned
BEST_PATIENCE = 12
WORTHWHILE = 0.01
FLATTERY = 4
STOP = StoppingRule(3, 1e-3, stride=1.5)
MOST_BLOCKS = 256  # fewer are joined more often, more are slower to list

# Rows, their weights, and the clusters in whose means they were counted. The rows are an array, or
# the three arrays of a CSR matrix.
Block = tuple[Any, Array, Array]


class Stream(NamedTuple):
    centers: Array
    offsets: Array  # from each centre to its running mean, which is neither rounded nor scaled
    weights: Array  # behind each mean
    inertia: float  # of all rows, each in the cluster that it is counted in
    blocks: tuple[Block, ...]  # the sample
    n_sampled: int
    searched: tuple[float, float]  # the total weight and J after the last search
    wait: int  # rows to go before a search is allowed
    seed: int

    def state(self) -> dict[str, Any]:
        """What a model must keep besides its centres: numbers and plain arrays."""
        return dict(zip(self._fields[1:], self[1:], strict=True))


def begin(rows: Rows, settings: Settings) -> Stream:
    """A stream with centres for its first chunk, which it has yet to absorb."""
    k, init = settings.k, settings.init
    if not (isinstance(init, str) or callable(init)):
        return resume(rows, _fit._given(rows, init, k), None, settings)
    rows.require(1)
    rng = generator(settings.random_state)
    if rows.n < k:  # the twins part once there are rows for them
        rows.inertia(rows.take(np.zeros(1, np.intp)))  # refuses what is not finite
        return _empty(np.resize(rows.take(rows.draw(rows.n, rng)), (k, rows.d)), rng)
    part = rows if callable(init) else summary(rows, _size(settings) // 2, k, rng)
    quick = "fast" if settings.algorithm == "auto" and not callable(init) else settings.algorithm
    first = settings._replace(algorithm=quick, random_state=rng, verbose=False)
    first = first._replace(stop=STOP)
    return _empty(_fit.fit(part, first).centers, rng)


def resume(rows: Rows, centers: Array, weights: Array | None, settings: Settings) -> Stream:
    """A stream from given centres. With `weights`, each stands for the rows of an earlier fit."""
    stream = _empty(centers, generator(settings.random_state))
    stream = stream._replace(wait=TRUSTED_ROWS_PER_CLUSTER * len(centers))
    if weights is None:
        return stream
    used = np.flatnonzero(weights)
    block = centers[used], weights[used], used
    return stream._replace(weights=weights, blocks=(block,), n_sampled=len(used))


def absorb(stream: Stream, rows: Rows, settings: Settings) -> tuple[Stream, _fit.Solution]:
    """The stream after one more chunk, and that chunk's labels by the new centres."""
    rng, size = generator(stream.seed), _size(settings)
    dtype = np.promote_types(stream.centers.dtype, rows.dtype)
    stream = stream._replace(centers=stream.centers.astype(dtype, copy=False))
    partition = Partition(rows, stream.centers)
    if rows.total_weight > 0:  # zero rows have none under the cosine metric
        stream = _count(stream, partition, size, rng)
        if not stream.wait and (_is_due(stream) or stream.n_sampled > SLACK * size):
            stream = _search(stream, rows, settings, rng)
        elif _lag(stream, rows.unit) > settings.stop.tol * stream.inertia:
            stream = _centered(stream, stream.centers + stream.offsets, partition)
        if stream.centers is not partition.centers:
            rows.check_centers(stream.centers)
            partition.move(stream.centers)
    stream = stream._replace(seed=int(rng.random() * 2**53))
    return stream, _fit.Solution.of(partition, Outcome(1, converged=False))


def _empty(centers: Array, rng: Generator) -> Stream:
    offsets, weights = np.zeros(centers.shape), np.zeros(len(centers))
    return Stream(centers, offsets, weights, 0.0, (), 0, (0.0, 0.0), 0, int(rng.integers(2**63)))


def _size(settings: Settings) -> int:
    per_cluster = ROWS_PER_CLUSTER.get(settings.algorithm, USUAL_ROWS_PER_CLUSTER)
    return max(per_cluster * settings.k, FEWEST_ROWS)


def _count(stream: Stream, partition: Partition, size: int, rng: Generator) -> Stream:
    """Add a chunk to the running means and to the sample."""
    added = partition.tally.weights
    weights = stream.weights + added
    shares = np.divide(added, weights, out=np.zeros_like(added), where=added > 0)
    gaps = _means(partition)
    gaps -= stream.centers
    gaps -= stream.offsets
    # Merging two groups adds their squared gap, times the product of their weights over the sum.
    merging = (stream.weights * shares * np.einsum("ij,ij->i", gaps, gaps)).sum()
    inertia = stream.inertia + float(partition.tally.cluster_errors.sum() + merging)
    gaps *= shares[:, None]
    gaps += stream.offsets
    stream = stream._replace(offsets=gaps, weights=weights, inertia=inertia)
    usual = SURPRISE * stream.searched[1] * added.sum()
    block = _draw(stream, partition, size, rng, measure=partition.inertia > usual)
    blocks = (*stream.blocks, block) if len(block[1]) else stream.blocks
    return stream._replace(
        blocks=(_join(blocks, partition.rows.d),) if len(blocks) > MOST_BLOCKS else blocks,
        n_sampled=stream.n_sampled + len(block[1]),
        wait=max(stream.wait - partition.rows.n, 0),
    )


def _means(partition: Partition) -> Array:
    """Each cluster's mean in float64. Under the cosine metric it is shorter than one."""
    tally = partition.tally
    means = tally.means(partition.centers.astype(np.float64, copy=False))[0]
    if partition.rows.unit:
        spread = tally.cluster_errors / np.maximum(tally.weights, np.finfo(float).tiny)
        means *= np.sqrt(np.maximum(1 - spread, 0))[:, None]
    return means


def _lag(stream: Stream, unit: bool) -> float:
    """How much inertia it would save to put the centres on their means."""
    squares = np.einsum("ij,ij->i", stream.offsets, stream.offsets)
    if unit:  # only the part across a centre turns it
        squares -= np.einsum("ij,ij->i", stream.offsets, stream.centers) ** 2
    return float((stream.weights * squares).sum())


def _centered(stream: Stream, means: Array, partition: Partition) -> Stream:
    centers = means
    if partition.rows.unit:  # rows that cancel leave their centre where it was
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        centers = np.divide(means, lengths, out=partition.centers.astype(float), where=lengths > 0)
    centers = centers.astype(stream.centers.dtype)
    return stream._replace(centers=centers, offsets=means - centers)


def _draw(stream: Stream, partition: Partition, size: int, rng: Generator, measure: bool) -> Block:
    """Keep each row with odds that would leave `size` of the whole stream, and reweigh it.

    Half of the odds go equally to the clusters, so that small ones last. The other half go by
    squared distance if `measure`, so that distant rows are seen, and otherwise by weight.
    """
    rows, labels = partition.rows, partition.labels
    total = stream.weights.sum()
    shares = np.maximum(stream.weights / total, 1e-100)
    odds = (1 / (len(shares) * shares) + (not measure)).take(labels)
    if measure:
        squares = Seeds(rows, partition.centers, partition.precision).potential.squares
        odds += squares / (max(stream.inertia, partition.inertia) / total or 1)
    odds *= size / 2 / total if rows.weights is None else rows.weights / total * (size / 2)
    if stream.n_sampled + rows.n <= size:  # while there is room, nothing is left to chance
        odds = np.sign(odds)
    kept = np.flatnonzero(rng.random(rows.n) < odds)
    weights = (1 if rows.weights is None else rows.weights[kept]) / np.minimum(odds[kept], 1)
    return _plain(rows.subset(kept).array) if len(kept) else None, weights, labels[kept]


def _drift(stream: Stream) -> float:
    """By what share J has changed since the last search, from zero to one."""
    now, then = stream.inertia / stream.weights.sum(), stream.searched[1]
    flattery = FLATTERY * len(stream.centers) / stream.n_sampled if then else 0
    flattery *= 1 - stream.searched[0] / stream.weights.sum()
    return max(abs(now - then) / (max(now, then) or 1) - flattery, 0)


def _is_due(stream: Stream) -> bool:
    return bool(stream.weights.sum() >= GROWTH * stream.searched[0]) or _drift(stream) > DRIFT


def _search(stream: Stream, chunk: Rows, settings: Settings, rng: Generator) -> Stream:
    """Cluster the sample, from the present centres, and thin it if it has grown too large."""
    k, size = settings.k, _size(settings)
    values, weights, owners = _join(stream.blocks, chunk.d)
    metric = "cosine" if chunk.unit else "euclidean"
    rows = as_rows(_matrix(values, chunk.d), weights, chunk.threads, metric)
    partition = Partition(rows, stream.centers.astype(rows.dtype))
    lloyd(partition, STOP)
    found = _improve(partition, BEST_PATIENCE if settings.algorithm == "best" else 1, rng)
    if found is not partition:
        partition = found.edit(_heirs(owners, found.labels, k), in_place=True)

    # A cluster that kept its sampled rows keeps its running mean, which knows all rows.
    moved = owners != partition.labels
    same = partition.tally.weights > 0
    same[owners[moved]] = same[partition.labels[moved]] = False
    means = np.where(same[:, None], stream.centers + stream.offsets, _means(partition))
    totals = np.where(same, stream.weights, partition.tally.weights)
    inertia, total = float(partition.tally.cluster_errors.sum()), float(totals.sum())
    stream = stream._replace(weights=totals, inertia=inertia, searched=(total, inertia / total))
    block = values, weights, partition.labels
    if rows.n > (1 + SLACK) / 2 * size:
        block = _draw(stream, partition, size, rng, measure=True)
    return _centered(stream._replace(blocks=(block,), n_sampled=len(block[1])), means, partition)


def _improve(partition: Partition, patience: int, rng: Generator) -> Partition:
    """Breathe until that has been of little use `patience` times. A steady stream stops at once."""
    k, failures, inertia = len(partition.centers), 0, partition.inertia
    depth = min(math.ceil(DEPTH * k), LARGEST_DEPTH)
    while failures < patience and inertia > 0 and 1 < k < partition.rows.n:
        trial = breathe(partition, max(depth >> failures // 2, 1), failures, STOP, rng)
        failures += trial.inertia > (1 - WORTHWHILE) * inertia
        if trial.inertia < inertia:
            partition, inertia = trial, trial.inertia
    return partition


def _heirs(before: Array, after: Array, k: int) -> Array:
    """For each old cluster a new one, with most of its rows if possible, to take its number."""
    pairs, counts = np.unique(before.astype(np.int64) * k + after, return_counts=True)
    pairs = pairs[np.argsort(-counts, kind="stable")]
    pairs = pairs[np.sort(np.unique(pairs % k, return_index=True)[1])]
    old, first = np.unique(pairs // k, return_index=True)
    heirs = np.full(k, -1, np.intp)
    heirs[old] = pairs[first] % k
    heirs[heirs < 0] = np.setdiff1d(np.arange(k), heirs)
    return heirs


def _join(blocks: tuple[Block, ...], d: int) -> Block:
    values, weights, owners = zip(*blocks, strict=True)
    if any(isinstance(part, tuple) for part in values):
        sparse = import_module("scipy.sparse")
        joined = _plain(sparse.vstack([sparse.csr_array(_matrix(v, d)) for v in values], "csr"))
    else:
        joined = np.concatenate(values)
    return joined, np.concatenate(weights), np.concatenate(owners)


def _plain(matrix: Any) -> Any:
    return (
        matrix if isinstance(matrix, np.ndarray) else (matrix.data, matrix.indices, matrix.indptr)
    )


def _matrix(values: Any, d: int) -> Any:
    if isinstance(values, tuple):
        return import_module("scipy.sparse").csr_array(values, (len(values[2]) - 1, d))
    return values
