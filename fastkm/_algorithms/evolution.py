"""Few clusters: restarts side by side, then swaps from the best of them, while those gain.

With few centres, a better optimum is often far from the present one, such as that in which a few
outlying rows have a centre of their own. Many short trials find it sooner than one long search.
"""

import math
from bisect import bisect_right
from collections.abc import Callable

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from .presets import MANY_OPTIMA, Preset
from .sampling import coreset
lazy from .._kernels.targets.baseline import Population

MOST_CLUSTERS = 32  # above this, breathing mends more at once than swaps do
# At least, for each cluster, and over the columns. Fewer are quicker, and rank trials worse.
TRIAL_ROWS = (1280, 96, 40_000)
ELITE = 2  # distinct trials that go on, and that the others swap from
PASSES = 10  # in a round
RANKING_PASSES = 6  # where trials need only be ranked, since more passes follow
RELAXATION, MOMENTUM = 1.8, 0.7
GAIN = 5e-4  # share of the inertia: trials closer than this are alike, and a round has failed
RESTART = -1


class Evolution:
    """The trials of one table, and how much doubt is left that the best is among them."""

    def __init__(
        self, population: Population, n: int, k: int, d: int, preset: Preset, rng: RandomGenerator
    ) -> None:
        self.population, self.rng = population, rng
        self.elite: list[int] = []  # stays empty where float32 cannot tell the trials apart
        self.patience, self.rounds = _allowance(n, k, d, preset)
        self.best, self.doubt = math.inf, self.patience
        passes = RANKING_PASSES if preset.rounds else PASSES
        population.plan([RESTART] * preset.population, rng.seed(), passes, RELAXATION, MOMENTUM)

    def goes_on(self) -> bool:
        """Learn from a round, and plan another if that is called for."""
        inertias = self.population.inertias
        elite, alike = _elite(inertias)
        self.elite = elite if self.population.is_resolved(elite[0], 1e-9) else []
        found, self.rounds = inertias[elite[0]], self.rounds - 1
        gained, self.best = found < self.best * (1 - GAIN), found
        if not (self.elite and self.rounds):
            return False
        # A round without a gain lessens the doubt, as does each trial that finds the best again.
        self.doubt = (self.patience if gained else self.doubt - 1) - (alike - 1)
        # Half of the swaps are from the best, and the rest from each of the elite in turn.
        parents = elite[:1] * len(inertias)
        parents[1::2] = (elite * len(inertias))[: len(inertias) // 2]
        for i in elite:
            parents[i] = i
        self.population.plan(parents, self.rng.seed(), PASSES, RELAXATION, MOMENTUM, found)
        return self.doubt > 0

    def centers(self) -> Array | None:
        return self.population.centers(self.elite[0]) if self.elite else None


def _allowance(n: int, k: int, d: int, preset: Preset) -> tuple[float, int]:
    """How many rounds may fail, and how many there may be."""
    if not preset.rounds:
        return 0, 1
    cycles = preset.population * n * (PASSES + 4) * cost.trial(k, d) + 3 * cost.PYTHON
    rounds = max(preset.fewest_rounds, int(preset.evolving / cycles))
    return preset.rounds * min(k / MANY_OPTIMA, 1), rounds


def run(evolutions: list[Evolution], watch: Callable[[float], None] | None = None) -> None:
    """`watch` is told the first one's inertia."""
    while evolutions:
        _kernels.active.advance([each.population for each in evolutions])
        first, evolutions = evolutions[0], [each for each in evolutions if each.goes_on()]
        if watch and first.elite:
            watch(first.best)


def trial_rows(k: int, d: int) -> int:
    fewest, each, values = TRIAL_ROWS
    return max(fewest, each * k, values // (d + 4))


def evolve(
    rows: Rows,
    k: int,
    preset: Preset,
    rng: RandomGenerator,
    ranks: bool,
    watch: Callable[[float], None] | None,
) -> Array | None:
    """The best centres found, or None where float32 cannot tell the trials apart.

    If it `ranks`, all rows choose among the last few trials, for which they are copied.
    """
    part = coreset(rows, trial_rows(k, rows.d), k, rng)
    population = _kernels.active.Population(part.kernel, k, preset.population)
    evolution = Evolution(population, part.n, k, part.d, preset, rng)
    run([evolution], watch and (lambda inertia: watch(inertia / part.total_weight)))
    centers = evolution.centers()
    # A coreset may rank them wrongly.
    if ranks and part is not rows and len(evolution.elite) > 1:
        starts = [population.centers(i) for i in evolution.elite]
        finalists = improved(rows, starts, RANKING_PASSES, RELAXATION, MOMENTUM)
        centers = finalists.centers(_elite(finalists.inertias)[0][0])
    return None if centers is None else centers.astype(rows.dtype)


def improved(
    rows: Rows, starts: list[Array], passes: int, relaxation: float = 1, momentum: float = 0
) -> Population:
    """A trial from each set of centres, after so many passes."""
    population = _kernels.active.Population(rows.kernel, len(starts[0]), len(starts))
    for i, centers in enumerate(starts):
        population.start_from(i, centers)
    population.plan(range(len(starts)), 0, passes, relaxation, momentum)
    _kernels.active.advance([population])
    return population


def _elite(inertias: list[float]) -> tuple[list[int], int]:
    """The best trials that are not alike, and how many trials are like the first."""
    ranked = sorted(inertias)
    places = [0, alike := bisect_right(ranked, ranked[0] * (1 + GAIN))]
    while len(places) < ELITE and places[-1] < len(ranked):
        places.append(bisect_right(ranked, ranked[places[-1]] * (1 + GAIN)))
    return [inertias.index(ranked[p]) for p in places if p < len(ranked)], alike
