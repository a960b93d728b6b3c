"""Escapes local optima by moving centres from where they are least missed to where most needed."""

import math

import numpy as np

from . import _kernels
from ._data import Partition, _cost
from ._effort import Effort
from ._lloyd import StoppingRule, lloyd
from ._seeding import seeds_at
from ._types import Array, Luck

NO_BETTER = 0.9  # share of the distortion around the mean, above which seeds are tempered
TRUST = 0.2  # of a tempered seed's distance from the mean that is left
NUDGE = 0.05  # of the way from a centre to one of its rows: where its twin starts
LARGEST_DEPTH = 128  # a breath's removals are compared with all centres, on one thread
FEWEST_TRIALS = 16  # for each sown centre; more finds smaller groups of far rows
CANDIDATES = 384  # in a breath, up to which there are more trials; rating them costs passes
SPARSE_TRIALS = 4  # each is a dense copy
MOST_SOWN = 24  # in a breath; rating their candidates costs a pass, which splits do not
GAIN = 1e-4  # a breath that lowers the inertia by a smaller share has failed
POLISH_CYCLES = 5e5  # the most that one sweep of single-row moves may take


def temper(partition: Partition) -> None:
    """Pull seeds towards the mean, if they fit the rows hardly better than it does.

    Such seeds are mostly noise, as short texts are, and the shortest would take nearly all rows.
    """
    rows, tally, centers = partition.rows, partition.tally, partition.centers
    if rows.unit or partition.inertia <= NO_BETTER * tally.variance() * tally.weight:
        return
    mean = np.average(tally.means(centers), axis=0, weights=tally.weights).astype(centers.dtype)
    partition.move(TRUST * centers + (1 - TRUST) * mean)


def grow(
    partition: Partition, count: int, rng: Luck, noise: float = 0, sown: int = 0, trials: int = 1
) -> Partition:
    """A new partition with `count` more centres. Run `lloyd` on the result.

    `sown` of them, or fewer if they would coincide, go on far rows. The rest split clusters.
    """
    added = [_twins(partition, count - sown, rng, noise)] if count > sown else []
    if sown:
        added.append(_sow(partition, sown, trials, rng))
    return partition.edit(np.arange(len(partition.centers)), np.concatenate(added))


def _twins(partition: Partition, count: int, rng: Luck, noise: float) -> Array:
    """Centres beside those of largest error. `noise` blurs that, so another try splits others."""
    rows, k = partition.rows, len(partition.centers)
    errors = _blurred(partition.tally.cluster_errors, noise, rng)
    drawn = (rng.random(8 * k + count) * rows.n).astype(np.intp)
    exponent = 1 + 2 / rows.d  # with j centres, a cluster's error falls as j^(-2/d)
    worst, towards = _kernels.active.share_out(errors, exponent, partition.labels, drawn, count)
    centers = partition.centers[worst]
    return rows.admit(centers + (NUDGE * rows.take(towards) - NUDGE * centers))


def _sow(partition: Partition, count: int, trials: int, rng: Luck) -> Array:
    """Rows that greedy k-means++ would add. They reach small far groups, which no split does."""
    rows, precision = partition.rows, partition.precision
    trials = min(trials, SPARSE_TRIALS) if rows.sparse else trials
    rating = _cost.scoring(precision, trials * count, rows.width)
    partition.work += rows.n * (_cost.exact(rows.width) + rating)
    seeds = seeds_at(rows, partition.centers, precision, labels=partition.labels)
    return rows.take(seeds.propose(count, trials, rng))


def shrink(partition: Partition, count: int, rng: Luck, noise: float = 0) -> Partition:
    """Remove the `count` centres that are least missed, in place. Run `lloyd` on the result."""
    order = _blurred(partition.losses(), noise, rng).argsort()
    precision = max(partition.precision, _cost.SINGLE)
    kept = _kernels.active.spread_out(partition.centers, order, count, precision)
    return partition.edit(kept.nonzero()[0], in_place=True)


def search(
    partition: Partition, effort: Effort, budget: float, rng: Luck, whole: bool
) -> Partition:
    """Settle, then breathe for as long as it helps and `budget` cycles last.

    A failure halves the breath. Once it is shallowest, failures make the choices more random,
    and enough of them end the search. Single rows move only in a `whole` table: in a sample,
    that would fit its noise.
    """
    k, stop, failures, tested = len(partition.centers), effort.stop, 0, False
    depth = min(math.ceil(effort.depth * k), LARGEST_DEPTH)
    partition.copies = 2 if whole else 1
    lloyd(partition, stop)
    budget -= partition.work
    if budget <= 0 or partition.tally.n_empty or not 1 < k < partition.rows.n:
        return partition
    if whole:
        polish(partition, stop)
    inertia = partition.inertia
    while budget > 0 and failures < effort.patience and inertia > 0:
        spent = partition.work
        trial = breathe(partition, min(depth + failures % 3, k), failures, stop, rng)
        if whole:
            polish(trial, stop)
        budget -= trial.work - spent
        found = trial.inertia
        failed = found > inertia * (1 - GAIN)
        if found < inertia * (1 - effort.bargain):  # it earns another
            budget = max(budget, 1)
        if found < inertia:
            partition, inertia = trial, found
        del trial
        if failed:
            if budget > 0 and not tested and is_clear(partition, effort.margin):
                break
            failures += depth == 1
            depth = max(depth // 2, 1)
        tested = failed
    return partition


def is_clear(partition: Partition, margin: float) -> bool:
    """Whether removing any centre loses `margin` times the most that adding one can gain."""
    return bool(partition.losses().min() > margin * float(partition.tally.cluster_errors.max()))


def breathe(
    partition: Partition,
    count: int,
    failures: int,
    stop: StoppingRule,
    rng: Luck,
    trials: int | None = None,
) -> Partition:
    """Add centres, settle, remove as many and settle again (Fritzke, 2020)."""
    k, noise = len(partition.centers), min(failures, 2) / 2
    sown = min((count + failures % 2) // 2, MOST_SOWN)  # a single centre takes turns
    # A group that deserves a centre holds some 1/K of the inertia, and so of the draws.
    trials = trials or max(min(2 * k, CANDIDATES // max(sown, 1)), FEWEST_TRIALS)
    trial = grow(partition, count, rng, noise, sown, trials)
    lloyd(trial, stop)
    trial = shrink(trial, len(trial.centers) - k, rng, noise)
    lloyd(trial, stop)
    return trial


def polish(partition: Partition, stop: StoppingRule) -> None:
    """Move single rows, on a table small enough for one row to shift a mean."""
    rows, centers = partition.rows, partition.centers
    cycles = rows.n * (_cost.scoring(_cost.DOUBLE, len(centers), rows.d) + 2 * _cost.exact(rows.d))
    if cycles > POLISH_CYCLES or rows.unit or rows.sparse:
        return
    partition.work += _cost.PYTHON + cycles
    means = partition.tally.means(centers.astype(np.float64))
    labels, weights = partition.labels.copy(), partition.tally.weights
    if _kernels.active.Polisher(rows.kernel, labels, means, weights).run():
        partition.move(means.astype(centers.dtype))
        lloyd(partition, stop)


def _blurred(values: Array, noise: float, rng: Luck) -> Array:
    return values * rng.numpy.lognormal(0, noise, len(values)) if noise else values
