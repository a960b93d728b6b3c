"""Few clusters: restarts side by side, then swaps from the best of them, while those gain.

With few centres, a better optimum is often far from the present one, such as that in which a few
outlying rows have a centre of their own. Many short trials find it sooner than one long search.
"""

import math
from collections.abc import Callable

from .. import _kernels
from .._data import Rows
from .._runtime import cost
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from .presets import Preset
from .sampling import coreset
lazy from .._kernels.targets.baseline import Population

MOST_CLUSTERS = 32  # above this, breathing mends more at once than swaps do
# At least, for each cluster, and over the columns. Fewer are quicker, and rank trials worse.
TRIAL_ROWS = (1280, 96, 40_000)
FEWEST_ROUNDS = 4  # that the budget allows
ELITE = 3  # distinct trials that go on, and that the others swap from
PASSES, RELAXATION = 5, 1.5  # in a round
GAIN = 5e-4  # share of the inertia: trials closer than this are alike, and a round has failed
RESTART = -1


def evolve(
    rows: Rows,
    k: int,
    preset: Preset,
    rng: RandomGenerator,
    whole: bool,
    watch: Callable[[float], None] | None,
) -> Array | None:
    """The best centres found, or None where float32 cannot tell the trials apart.

    All rows choose among the last few, if they are the `whole` table.
    """
    fewest, each, values = TRIAL_ROWS
    part = coreset(rows, max(fewest, each * k, values // (rows.d + 4)), k, rng)
    population = _population(part, k, preset.population)
    parents, best, doubt = [RESTART] * preset.population, math.inf, preset.rounds
    cycles = preset.population * part.n * (PASSES + 4) * cost.trial(k, rows.d) + 3 * cost.PYTHON
    for _ in range(max(min(preset.rounds, FEWEST_ROUNDS), int(preset.evolving / cycles), 1)):
        inertias = population.advance(parents, rng.seed(), PASSES, RELAXATION)
        elite = _elite(inertias)
        if not population.is_resolved(elite[0], 1e-9):
            return None
        # A round without a gain lessens the doubt, as does each trial that finds the best again.
        found = inertias[elite[0]]
        again = sum(inertia <= found * (1 + GAIN) for inertia in inertias) - 1
        doubt = preset.rounds if found < best * (1 - GAIN) else doubt - 1
        best, doubt = found, doubt - again
        if watch:
            watch(best / part.total_weight)
        if doubt <= 0:
            break
        # Half of the swaps are from the best, and the rest from each of the elite in turn.
        parents = [elite[i // 2 % len(elite) * (i % 2)] for i in range(preset.population)]
        for i in elite:
            parents[i] = i
    if whole and part is not rows and len(elite) > 1:  # a coreset may rank them wrongly
        finalists = [population.centers(i) for i in elite]
        population = _population(rows, k, len(finalists))
        for i, centers in enumerate(finalists):
            population.start_from(i, centers)
        elite = _elite(population.advance(range(len(finalists)), 0, PASSES, RELAXATION))
    return population.centers(elite[0]).astype(rows.dtype)


def _population(rows: Rows, k: int, count: int) -> Population:
    return _kernels.active.Population(rows.kernel, k, count)


def _elite(inertias: list[float]) -> list[int]:
    order = sorted(range(len(inertias)), key=inertias.__getitem__)
    elite = order[:1]
    for i in order:
        if len(elite) < ELITE and inertias[i] > inertias[elite[-1]] * (1 + GAIN):
            elite.append(i)
    return elite
