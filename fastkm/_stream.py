"""Streams: running means, and a bounded sample on which the centres are searched for again.

Running means alone stay in the optimum that the first chunks chose. So some rows of each chunk
join a weighted sample, which is clustered anew whenever the stream has grown or changed enough.
Nothing here changes a `Stream` or its arrays, so a failed call costs nothing.
"""

import math
from collections.abc import Callable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np

from . import _drift, _fit, _kernels
from ._data import Partition, Rows
from ._data._convert import is_small_float
from ._data._local import local_rows, stack
from ._data._sparse import SparseRows
from ._effort import DEPTH
from ._lloyd import Outcome, StoppingRule, lloyd
from ._sampling import summary
from ._search import LARGEST_DEPTH, breathe
from ._settings import Settings, generator
from ._types import Array, Luck

# In the sample. With m of them, chance adds about 2 / m to the distortion.
ROWS_PER_CLUSTER = {"fast": 64, "best": 512}
USUAL_ROWS_PER_CLUSTER = 128
FEWEST_ROWS = 2048
SLACK = 2  # times its size that the sample may reach before it is thinned
SURPRISE = 1.1  # times J, above which a chunk is worth a pass to find its distant rows
COSTLY_VALUES = 4096  # in the centres, from which they may lag noisy means to save a second pass
CHANCE_LAG, MOST_LAG = 0.25, 30  # times what that noise adds to J, and times tol

MOST_BLOCKS = 256  # fewer are joined more often, more are slower to list

TRUSTED_ROWS_PER_CLUSTER = 16  # that must arrive before given centres are searched away from

TRIALS = 1  # for a sown centre: more would slow the many searches of a stream
WORTHWHILE = 0.007  # the share of J that a breath must gain for the search to go on
CHANCE_GAIN = 0.4  # over m: what a breath gains on m rows a cluster by fitting their noise
BEST_PATIENCE = 12
STOP = StoppingRule(3, 1e-3, stride=1.5)
SETTLE = StoppingRule(10, 1e-4, stride=1.5)  # after a drift, when no like rows may follow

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
    searched: tuple[float, float, float]  # the last search's total weight, J and rows a cluster
    recent: Array  # the weight that each cluster has gained since then
    n_recent: int
    drifts_until: float  # a total weight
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
        rows.inertia(rows.first())  # refuses what is not finite
        return _empty(np.resize(rows.take(rows.draw(rows.n, rng)), (k, rows.d)), rng)
    rows = rows if callable(init) else rows.narrowed()
    part = rows if callable(init) else summary(rows, _size(settings) // 2, k, rng)
    quick = "fast" if settings.algorithm == "auto" and not callable(init) else settings.algorithm
    first = settings._replace(algorithm=quick, random_state=rng, verbose=False, stop=STOP)
    return _empty(rows.widen(_fit.fit(part, first).centers), rng)


def resume(rows: Rows, centers: Array, weights: Array | None, settings: Settings) -> Stream:
    """A stream from given centres. With `weights`, each stands for the rows of an earlier fit."""
    stream = _empty(centers, generator(settings.random_state))
    stream = stream._replace(wait=TRUSTED_ROWS_PER_CLUSTER * len(centers))
    if weights is None:
        return stream
    used = np.flatnonzero(weights)
    if not len(used):  # under the cosine metric, their rows cancelled
        return stream
    values = (
        import_module("scipy.sparse").csr_array(centers[used]) if rows.sparse else centers[used]
    )
    block = _plain(values), weights[used], used
    return stream._replace(weights=weights, blocks=(block,), n_sampled=len(used))


def absorb(stream: Stream, rows: Rows, settings: Settings) -> tuple[Stream, _fit.Solution]:
    """The stream after one more chunk, and that chunk's labels by the new centres."""
    narrow = rows
    if rows.sparse and all(isinstance(values, tuple) for values, *_ in stream.blocks):
        sampled = (values[1] for values, *_ in stream.blocks)
        narrow = rows.narrowed(stream.centers, stream.offsets, also=sampled)
    stream, solution = _absorb(_resized(stream, narrow.narrow), narrow, settings)
    stream = _resized(stream, narrow.widen)
    return stream, solution._replace(centers=stream.centers)


def _resized(stream: Stream, resize: Callable[[Array], Array]) -> Stream:
    return stream._replace(centers=resize(stream.centers), offsets=resize(stream.offsets))


def _absorb(stream: Stream, rows: Rows, settings: Settings) -> tuple[Stream, _fit.Solution]:
    rng, size = generator(stream.seed), _size(settings)
    if np.dtype(rows.dtype).itemsize > stream.centers.itemsize:
        stream = stream._replace(centers=rows.admit(stream.centers.astype(np.float64)))
    partition = Partition(rows, stream.centers, reused=False)
    if rows.total_weight > 0:  # zero rows have none under the cosine metric
        stream, total, lag = _count(stream, partition, size, rng)
        if stream.n_sampled > SLACK * size:
            stream = _thinned(stream, rows, size, rng)
        if drifted := _drift.has_drifted(stream, total):
            stream = stream._replace(drifts_until=_drift.WARY * total)
        if not stream.wait and (drifted or _drift.is_due(stream, total)):
            stream = _search(stream, rows, settings, rng)
        elif lag > _tolerance(partition, total, settings.stop.tol) * stream.inertia:
            stream = _centered(stream, stream.centers + stream.offsets, partition)
        if stream.centers is not partition.centers:
            rows.check_centers(stream.centers)
            partition.move(stream.centers)
    solution = _fit.Solution.of(partition, Outcome(1, False))
    rows.check_spread(solution.inertia, stream.centers)
    return stream._replace(seed=rng.seed()), solution


def _empty(centers: Array, rng: Luck) -> Stream:
    offsets, weights = np.zeros(centers.shape), np.zeros(len(centers))
    seed = rng.seed()
    return Stream(centers, offsets, weights, 0.0, (), 0, (0, 0, 1), weights, 0, 0.0, 0, seed)


def _size(settings: Settings) -> int:
    per_cluster = ROWS_PER_CLUSTER.get(settings.algorithm, USUAL_ROWS_PER_CLUSTER)
    return max(per_cluster * settings.k, FEWEST_ROWS)


def _tolerance(chunk: Partition, total: float, tol: float) -> float:
    """The share of J that centres may lose by lagging their means."""
    if chunk.centers.size < COSTLY_VALUES:
        return 0
    chance = len(chunk.centers) / chunk.rows.n * (chunk.tally.weight / total)  # K over all rows
    return min(max(tol, CHANCE_LAG * chance), MOST_LAG * tol)


def _count(
    stream: Stream, partition: Partition, size: int, rng: Luck
) -> tuple[Stream, float, float]:
    """Add a chunk to the running means and to the sample. Also return the total weight and lag."""
    rows, tally = partition.rows, partition.tally
    partition.refresh_sums()
    blend = _kernels.active.Blend(tally, stream.centers, stream.offsets, stream.weights)
    added, before = tally.weights, float(stream.weights.sum())
    weights, inertia = stream.weights + added, stream.inertia + blend.inertia
    if stream.n_sampled + rows.n <= size:  # while there is room, nothing is left to chance
        certain = np.full(len(added), np.inf)
        block = _block(partition, *partition.keep_some(certain, 0, 0))
    else:
        surprising = blend.inertia > SURPRISE * stream.inertia * (tally.weight / (before or 1))
        by_distance = max(inertia, partition.inertia) if surprising else 0
        block = _draw(partition, weights, by_distance, size, rng)
    blocks = (*stream.blocks, block) if len(block[1]) else stream.blocks
    stream = stream._replace(
        offsets=blend.offsets,
        weights=weights,
        inertia=inertia,
        blocks=(_join(blocks, rows.n_features),) if len(blocks) > MOST_BLOCKS else blocks,
        n_sampled=stream.n_sampled + len(block[1]),
        recent=stream.recent + added,
        n_recent=stream.n_recent + rows.n,
        wait=max(stream.wait - rows.n, 0),
    )
    return stream, before + tally.weight, blend.lag


def _means(partition: Partition) -> Array:
    """Each cluster's mean in float64. Under the cosine metric it is shorter than one."""
    tally = partition.tally
    means = partition.exact_means(np.float64)
    if partition.rows.unit:
        spread = tally.cluster_errors / np.maximum(tally.weights, np.finfo(float).tiny)
        means *= np.sqrt(np.maximum(1 - spread, 0))[:, None]
    return means


def _centered(stream: Stream, means: Array, partition: Partition) -> Stream:
    """The stream with its centres on `means`, an array that is used up."""
    centers = means
    if partition.rows.unit:  # rows that cancel leave their centre where it was
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        centers = np.divide(means, lengths, out=partition.centers.astype(float), where=lengths > 0)
    centers = centers.astype(stream.centers.dtype)
    return stream._replace(centers=centers, offsets=np.subtract(means, centers, out=means))


def _draw(partition: Partition, weights: Array, inertia: float, size: int, rng: Luck) -> Block:
    """Keep each row with odds that would leave `size` of the whole stream, and reweigh it.

    Half of the odds go equally to the clusters, whose `weights` are given, so that small ones last.
    The rest go by share of the `inertia`, so that distant rows are seen, or without one by weight.
    """
    total = weights.sum()
    odds = (size / 2 / len(weights)) / np.maximum(weights, 1e-100 * total)
    if not inertia:
        odds += size / 2 / total
    return _block(partition, *partition.keep_some(odds, inertia and size / 2 / inertia, rng.seed()))


def _block(partition: Partition, kept: Array, weights: Array) -> Block:
    rows = partition.rows
    values = _plain(rows.gather(kept)) if len(kept) else None
    if values is not None and rows.columns is not None:
        values = values[0], rows.columns[values[1]], values[2]
    return values, weights, partition.labels[kept]


def _sample(stream: Stream, chunk: Rows) -> tuple[Partition, Block]:
    """The sample by the present centres, and as one block."""
    values, weights, _ = block = _join(stream.blocks, chunk.n_features)
    matrix = _matrix(values, chunk.n_features)
    rows = local_rows(matrix, weights, chunk.threads, chunk.unit, whole=False)
    if isinstance(rows, SparseRows) and chunk.columns is not None:
        rows = rows.restricted_to(chunk.columns)
    centers = stream.centers.astype(np.promote_types(stream.centers.dtype, rows.dtype))
    return Partition(rows, centers), block


def _thinned(stream: Stream, chunk: Rows, size: int, rng: Luck) -> Stream:
    partition = _sample(stream, chunk)[0]
    block = _draw(partition, stream.weights, max(stream.inertia, partition.inertia), size, rng)
    return stream._replace(blocks=(block,), n_sampled=len(block[1]))


def _search(stream: Stream, chunk: Rows, settings: Settings, rng: Luck) -> Stream:
    """Cluster the sample, from the present centres."""
    k = len(stream.centers)
    partition, (values, weights, owners) = _sample(stream, chunk)
    lloyd(partition, STOP)
    found = _improve(partition, BEST_PATIENCE if settings.algorithm == "best" else 1, rng)
    if stream.weights.sum() < stream.drifts_until:
        lloyd(found, SETTLE)
        eras = np.log([stream.searched[0], stream.weights.sum()]) // math.log(_drift.RESTART)
        if eras[0] < eras[1] and found.rows.n > k:
            found = min(found, _afresh(found.rows, settings, rng), key=lambda one: one.inertia)
    if found is not partition:
        partition = found.edit(_heirs(owners, found.labels, k), in_place=True)

    # A cluster that kept its sampled rows keeps its running mean, which knows all rows.
    moved = owners != partition.labels
    same = partition.tally.weights > 0
    same[owners[moved]] = same[partition.labels[moved]] = False
    means = np.where(same[:, None], stream.centers + stream.offsets, _means(partition))
    totals = np.where(same, stream.weights, partition.tally.weights)
    inertia, total = float(partition.tally.cluster_errors.sum()), float(totals.sum())
    stream = stream._replace(
        weights=totals,
        inertia=inertia,
        blocks=((values, weights, partition.labels),),
        searched=(total, inertia / total, len(weights) / k),
        recent=np.zeros(k),
        n_recent=0,
    )
    return _centered(stream, means, partition)


def _afresh(rows: Rows, settings: Settings, rng: Luck) -> Partition:
    """A new start, for when a drift has left many centres wrong together: no breath mends that."""
    settings = settings._replace(
        init="k-means++", n_init=1, algorithm="auto", random_state=rng, verbose=False, stop=SETTLE
    )
    return Partition(rows, _fit.fit(rows, settings).centers)


def _improve(partition: Partition, patience: int, rng: Luck) -> Partition:
    """Breathe until that has been of little use `patience` times. A steady stream stops at once."""
    k, failures, inertia = len(partition.centers), 0, partition.inertia
    depth = min(math.ceil(DEPTH * k), LARGEST_DEPTH)
    worthwhile = max(WORTHWHILE, min(CHANCE_GAIN * k / partition.rows.n, 0.1))
    while failures < patience and inertia > 0 and 1 < k < partition.rows.n:
        trial = breathe(partition, max(depth >> failures // 2, 1), failures, STOP, rng, TRIALS)
        failures += trial.inertia > (1 - worthwhile) * inertia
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
    joined = _plain(stack([_matrix(part, d) for part in values]))
    return joined, np.concatenate(weights), np.concatenate(owners)


def _plain(matrix: Any) -> Any:
    """In NumPy's own types, so that a pickle needs no other library."""
    if isinstance(matrix, np.ndarray):
        return matrix.astype(np.float32) if is_small_float(matrix.dtype) else matrix
    return matrix.data, matrix.indices, matrix.indptr


def _matrix(values: Any, d: int) -> Any:
    if isinstance(values, tuple):
        return import_module("scipy.sparse").csr_array(values, (len(values[2]) - 1, d))
    return values
