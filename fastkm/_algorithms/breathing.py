"""Escapes local optima by moving centres from where they are least missed to where most needed."""

import math

import numpy as np

from .. import _kernels
from .._engine.lloyd import StoppingRule, lloyd
from .._engine.local import LocalAssignment
from .._engine.packing import admit
from .._runtime import cost
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from .hartigan import hartigan_moves
from .presets import Preset
from .seeding import seeds_at

NUDGE = 0.05  # of the way from a centre to one of its rows: where the other half of a split starts
LARGEST_DEPTH = 128  # a breath's removals are compared with all centres, on one thread
FEWEST_TRIALS = 16  # for each centre on a far row; more finds smaller groups of far rows
CANDIDATES = 384  # in a breath, up to which there are more trials; rating them costs passes
SPARSE_TRIALS = 4  # each is a dense copy
MOST_FAR_ROWS = 24  # in a breath; rating their candidates costs a pass, which splits do not
GAIN = 1e-4  # a breath that lowers the inertia by a smaller share has failed


def grow(
    assignment: LocalAssignment,
    count: int,
    rng: RandomGenerator,
    noise: float = 0,
    far: int = 0,
    trials: int = 1,
) -> LocalAssignment:
    """A new assignment with `count` more centres. Run `lloyd` on the result.

    `far` of them, or fewer if they would coincide, go on far rows. The rest split clusters.
    """
    added = [_splits(assignment, count - far, rng, noise)] if count > far else []
    if far:
        added.append(_far_rows(assignment, far, trials, rng))
    return assignment.edit(np.arange(len(assignment.centers)), np.concatenate(added))


def _splits(assignment: LocalAssignment, count: int, rng: RandomGenerator, noise: float) -> Array:
    """Centres beside those of largest error. `noise` blurs that, so another try splits others."""
    rows, k = assignment.rows, len(assignment.centers)
    errors = _blurred(assignment.sums.cluster_errors, noise, rng)
    drawn = (rng.random(8 * k + count) * rows.n).astype(np.intp)
    exponent = 1 + 2 / rows.d  # with j centres, a cluster's error falls as j^(-2/d)
    worst, towards = _kernels.active.allot_splits(errors, exponent, assignment.labels, drawn, count)
    centers = assignment.centers[worst]
    return admit(rows, centers + (NUDGE * rows.take(towards) - NUDGE * centers))


def _far_rows(assignment: LocalAssignment, count: int, trials: int, rng: RandomGenerator) -> Array:
    """Rows that greedy k-means++ would add. They reach small far groups, which no split does."""
    rows, precision = assignment.rows, assignment.precision
    trials = min(trials, SPARSE_TRIALS) if rows.sparse else trials
    rating = cost.scoring(precision, trials * count, rows.width)
    assignment.work += rows.n * (cost.exact(rows.width) + rating)
    seeds = seeds_at(rows, assignment.centers, precision, labels=assignment.labels)
    return rows.take(seeds.propose(count, trials, rng))


def shrink(
    assignment: LocalAssignment, count: int, rng: RandomGenerator, noise: float = 0
) -> LocalAssignment:
    """Remove the `count` centres that are least missed, in place. Run `lloyd` on the result."""
    order = _blurred(losses(assignment), noise, rng).argsort()
    precision = max(assignment.precision, cost.SINGLE)
    kept = _kernels.active.spread_out(assignment.centers, order, count, precision)
    return assignment.edit(kept.nonzero()[0], in_place=True)


def search(
    assignment: LocalAssignment,
    preset: Preset,
    stop: StoppingRule,
    budget: float,
    rng: RandomGenerator,
    whole: bool = False,
) -> LocalAssignment:
    """Breathe for as long as it helps and `budget` cycles last. The assignment is left as it is.

    A failure halves the breath. Once it is shallowest, failures make the choices more random,
    and enough of them end the search. Single rows move only in a `whole` table: in a sample,
    that would fit its noise.
    """
    k, failures, tested, inertia = len(assignment.centers), 0, False, assignment.inertia
    depth = min(math.ceil(preset.depth * k), LARGEST_DEPTH)
    while budget > 0 and failures < preset.patience and inertia > 0 and 1 < k < assignment.rows.n:
        spent, count = assignment.work, min(depth + failures % 3, k)
        trial = breathe(assignment, count, failures, stop, rng, preset.far_trials)
        if whole:
            hartigan_moves(trial, stop)
        budget -= trial.work - spent
        found = trial.inertia
        failed = found > inertia * (1 - GAIN)
        if found < inertia * (1 - preset.extending_gain):  # it earns another
            budget = max(budget, 1)
        elif found > inertia * (1 - preset.ending_gain):
            budget = 0
        if found < inertia:
            assignment, inertia = trial, found
        del trial
        if failed:
            if budget > 0 and not tested and is_clear(assignment, preset.margin):
                break
            failures += depth == 1
            depth = max(depth // 2, 1)
        tested = failed
    return assignment


def is_clear(assignment: LocalAssignment, margin: float) -> bool:
    """Whether removing any centre loses `margin` times the most that adding one can gain."""
    return bool(losses(assignment).min() > margin * float(assignment.sums.cluster_errors.max()))


def breathe(
    assignment: LocalAssignment,
    count: int,
    failures: int,
    stop: StoppingRule,
    rng: RandomGenerator,
    trials: int | None = None,
) -> LocalAssignment:
    """Add centres, settle, remove as many and settle again (Fritzke, 2020)."""
    k, noise = len(assignment.centers), min(failures, 2) / 2
    far = min((count + failures % 2) // 2, MOST_FAR_ROWS)  # a single centre takes turns
    # A group that deserves a centre holds some 1/K of the inertia, and so of the draws.
    trials = trials or max(min(2 * k, CANDIDATES // max(far, 1)), FEWEST_TRIALS)
    trial = grow(assignment, count, rng, noise, far, trials)
    lloyd(trial, stop)
    trial = shrink(trial, len(trial.centers) - k, rng, noise)
    lloyd(trial, stop)
    return trial


def losses(assignment: LocalAssignment) -> Array:
    """About how much the inertia would rise if each centre alone were removed."""
    assignment.work += assignment.rows.n * assignment.row_cycles
    return _kernels.active.losses(assignment.packed)


def _blurred(values: Array, noise: float, rng: RandomGenerator) -> Array:
    return values * rng.numpy.lognormal(0, noise, len(values)) if noise else values
