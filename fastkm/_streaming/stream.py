"""Streams: running means, and a bounded sample on which the centres are searched for again.

Running means alone stay in the optimum that the first chunks chose. So some rows of each chunk
join a weighted sample, which is clustered anew whenever the stream has grown or changed enough.
Nothing here changes a `Stream` or its arrays, so a failed call costs nothing.
"""

import math
from collections.abc import Callable
from importlib import import_module

import numpy as np

from .. import _kernels
from .._algorithms import fit
from .._algorithms.breathing import search
from .._algorithms.presets import PRESETS
from .._algorithms.sampling import coreset
from .._algorithms.seeding import seeds_at
from .._algorithms.settings import Settings
from .._algorithms.solution import Solution, finish
from .._data import Rows
from .._engine import nearest
from .._engine.lloyd import Outcome, StoppingRule, lloyd
from .._engine.local import LocalAssignment
from .._engine.packing import admit
from .._runtime import cost
from .._runtime.random import RandomGenerator, generator
from .._runtime.types import Array
from . import drift, sample
from .state import Stream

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

# The share of J that a breath must gain for the search to go on. In a drift, others soon follow.
WORTHWHILE, WORTHWHILE_IN_DRIFT = 0.007, 0.03
CHANCE_GAIN = 0.4  # over m: what a breath gains on m rows a cluster by fitting their noise
BEST_PATIENCE = 12
STOP = StoppingRule(max_iter=2, tol=1e-3, relaxation=2, momentum=0.4)
SETTLE = STOP._replace(max_iter=3)  # after a drift, when no like rows may follow
RESTART = 2  # growth of the weight between new starts, while the stream drifts


def begin(rows: Rows, settings: Settings) -> Stream:
    """A stream with centres for its first chunk, which it has yet to absorb."""
    k, init = settings.k, settings.init
    if not (isinstance(init, str) or callable(init)):
        return resume(rows, fit.given_centers(rows, init, k), None, settings)
    rows.require(1)
    rng = generator(settings.random_state)
    if rows.n < k:  # equal centres part once there are rows for them
        nearest.inertia(rows, rows.first())  # refuses what is not finite
        return _empty(np.resize(rows.take(rows.draw(rows.n, rng)), (k, rows.d)), rng)
    rows = rows if callable(init) else rows.narrowed()
    part = rows if callable(init) else coreset(rows, _size(settings) // 2, k, rng)
    quick = "fast" if settings.algorithm == "auto" and not callable(init) else settings.algorithm
    first = settings._replace(algorithm=quick, random_state=rng, verbose=False, stop=STOP)
    return _empty(rows.widen(fit.fit(part, first).centers), rng)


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
    block = sample.plain(values), weights[used], used
    return stream._replace(weights=weights, blocks=(block,), n_sampled=len(used))


def absorb(stream: Stream, rows: Rows, settings: Settings) -> tuple[Stream, Solution]:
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


def _absorb(stream: Stream, rows: Rows, settings: Settings) -> tuple[Stream, Solution]:
    rng, size = generator(stream.seed), _size(settings)
    if np.dtype(rows.dtype).itemsize > stream.centers.itemsize:
        stream = stream._replace(centers=admit(rows, stream.centers.astype(np.float64)))
    assignment = LocalAssignment(rows, stream.centers, reused=False)
    if rows.total_weight > 0:  # zero rows have none under the cosine metric
        stream, total, lag = _count(stream, assignment, size, rng)
        if stream.n_sampled > SLACK * size:
            stream = sample.thinned(stream, rows, size, rng)
        if drifted := _has_drifted(stream, assignment, total):
            stream = stream._replace(drifts_until=drift.WARY * total)
        if not stream.wait and (drifted or drift.is_due(stream, total)):
            stream = _search(stream, rows, settings, rng)
        elif lag > _tolerance(assignment, total, settings.stop.tol) * stream.inertia:
            stream = _centered(stream, stream.centers + stream.offsets, assignment)
        if stream.centers is not assignment.centers:
            assignment.move(stream.centers)
    solution = finish(assignment, Outcome(1, converged=False), STOP, renumber=False)
    rows.check_spread(solution.inertia, stream.centers)
    return stream._replace(seed=rng.seed()), solution


def _has_drifted(stream: Stream, chunk: LocalAssignment, total: float) -> bool:
    if drift.has_drifted(stream, total):
        return True
    if not drift.is_worth_checking(stream, chunk.sums.weight, total):
        return False
    rows, centers, (_, weights, owners) = sample.joined(stream, chunk.rows)
    owners = owners.astype(np.int32, copy=False)
    squares = seeds_at(rows, centers, cost.SINGLE, labels=owners).squares
    return drift.spreads_differ(squares, weights, owners, len(centers))


def _empty(centers: Array, rng: RandomGenerator) -> Stream:
    offsets, weights = np.zeros(centers.shape), np.zeros(len(centers))
    seed = rng.seed()
    return Stream(centers, offsets, weights, 0.0, (), 0, (0, 0, 1), weights, 0, 0.0, 0, seed)


def _size(settings: Settings) -> int:
    per_cluster = ROWS_PER_CLUSTER.get(settings.algorithm, USUAL_ROWS_PER_CLUSTER)
    return max(per_cluster * settings.k, FEWEST_ROWS)


def _tolerance(chunk: LocalAssignment, total: float, tol: float) -> float:
    """The share of J that centres may lose by lagging their means."""
    if chunk.centers.size < COSTLY_VALUES:
        return 0
    chance = len(chunk.centers) / chunk.rows.n * (chunk.sums.weight / total)  # K over all rows
    return min(max(tol, CHANCE_LAG * chance), MOST_LAG * tol)


def _count(
    stream: Stream, assignment: LocalAssignment, size: int, rng: RandomGenerator
) -> tuple[Stream, float, float]:
    """Add a chunk to the running means and to the sample. Also return the total weight and lag."""
    rows, sums = assignment.rows, assignment.sums
    assignment.refresh_sums()
    blend = _kernels.active.Blend(sums, stream.centers, stream.offsets, stream.weights)
    added, before = sums.weights, float(stream.weights.sum())
    weights, inertia = stream.weights + added, stream.inertia + blend.inertia
    if stream.n_sampled + rows.n <= size:  # while there is room, nothing is left to chance
        block = sample.whole(assignment)
    else:
        surprising = blend.inertia > SURPRISE * stream.inertia * (sums.weight / (before or 1))
        by_distance = max(inertia, assignment.inertia) if surprising else 0
        block = sample.draw(assignment, weights, by_distance, size, rng)
    blocks = (*stream.blocks, block) if len(block[1]) else stream.blocks
    stream = stream._replace(
        offsets=blend.offsets,
        weights=weights,
        inertia=inertia,
        blocks=(sample.join(blocks, rows.n_features),) if len(blocks) > MOST_BLOCKS else blocks,
        n_sampled=stream.n_sampled + len(block[1]),
        recent=stream.recent + added,
        n_recent=stream.n_recent + rows.n,
        wait=max(stream.wait - rows.n, 0),
    )
    return stream, before + sums.weight, blend.lag


def _means(assignment: LocalAssignment) -> Array:
    """Each cluster's mean in float64. Under the cosine metric it is shorter than one."""
    sums = assignment.sums
    means = assignment.refresh_means(np.float64)
    if assignment.rows.spherical:
        spread = sums.cluster_errors / np.maximum(sums.weights, np.finfo(float).tiny)
        means *= np.sqrt(np.maximum(1 - spread, 0))[:, None]
    return means


def _centered(stream: Stream, means: Array, assignment: LocalAssignment) -> Stream:
    """The stream with its centres on `means`, an array that is used up."""
    centers = means
    if assignment.rows.spherical:  # rows that cancel leave their centre where it was
        lengths = np.linalg.norm(means, axis=1, keepdims=True)
        centers = np.divide(means, lengths, out=assignment.centers.astype(float), where=lengths > 0)
    centers = centers.astype(stream.centers.dtype)
    return stream._replace(centers=centers, offsets=np.subtract(means, centers, out=means))


def _search(stream: Stream, chunk: Rows, settings: Settings, rng: RandomGenerator) -> Stream:
    """Cluster the sample, from the present centres."""
    k, total = len(stream.centers), float(stream.weights.sum())
    drifts = total < stream.drifts_until
    assignment, (values, weights, owners) = sample.assigned(stream, chunk)
    lloyd(assignment, STOP._replace(max_iter=1))
    # One breath, and another for as long as they gain. More trials would slow the many searches.
    chance = min(CHANCE_GAIN * k / assignment.rows.n, 0.1)
    worthwhile = max(WORTHWHILE_IN_DRIFT if drifts else WORTHWHILE, chance)
    preset = PRESETS["fast"]._replace(
        far_trials=1, extending_gain=worthwhile, ending_gain=-math.inf
    )
    if settings.algorithm == "best":
        found = search(assignment, preset._replace(patience=BEST_PATIENCE), STOP, math.inf, rng)
    else:
        found = search(assignment, preset, STOP, 1, rng)
    if drifts:
        lloyd(found, SETTLE)
        if drift.has_passed(stream.searched[0], total, RESTART) and found.rows.n > k:
            found = min(found, _afresh(found.rows, settings, rng), key=lambda one: one.inertia)
    if found is not assignment:
        assignment = found.edit(_heirs(owners, found.labels, k), in_place=True)

    # A cluster that kept its sampled rows keeps its running mean, which knows all rows.
    moved = owners != assignment.labels
    same = assignment.sums.weights > 0
    same[owners[moved]] = same[assignment.labels[moved]] = False
    means = np.where(same[:, None], stream.centers + stream.offsets, _means(assignment))
    totals = np.where(same, stream.weights, assignment.sums.weights)
    inertia, total = float(assignment.sums.cluster_errors.sum()), float(totals.sum())
    stream = stream._replace(
        weights=totals,
        inertia=inertia,
        blocks=((values, weights, assignment.labels),),
        searched=(total, inertia / total, len(weights) / k),
        recent=np.zeros(k),
        n_recent=0,
    )
    return _centered(stream, means, assignment)


def _afresh(rows: Rows, settings: Settings, rng: RandomGenerator) -> LocalAssignment:
    """A new start, for when a drift has left many centres wrong together: no breath mends that."""
    settings = settings._replace(
        init="k-means++", n_init=1, algorithm="fast", random_state=rng, verbose=False, stop=SETTLE
    )
    return LocalAssignment(rows, fit.fit(rows, settings).centers)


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
