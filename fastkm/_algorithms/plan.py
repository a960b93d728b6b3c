"""The plan of a fit: a short list of steps, which follows from its settings and the table's shape.

Nothing here reads a row. `fit.py` runs the steps.
"""

import math
from functools import lru_cache
from typing import NamedTuple

from .evolution import MOST_CLUSTERS
from .optimal_1d import MAX_ROWS
from .presets import DEPTH, MANY_OPTIMA, NARROW, PRESETS
from .sampling import is_worth_sampling
from .steps import (
    Balance,
    Converge,
    Coreset,
    DropOutliers,
    Evolve,
    Label,
    Optimal1D,
    Sample,
    Search,
    Seed,
    Step,
    Thin,
    Train,
    TwoLevels,
)

EVOLVED_VALUES = 1 << 20  # in a table whose rows all rank the last trials, with 16 more a row
VARIANT_ROWS = 128  # a cluster, in the sample of a trimmed or limited fit
FEW_ROWS = 512  # a cluster, below which a coreset is too noisy for the whole search
# A search of all rows keeps several sets of bounds. They are small beside so many columns or rows.
ROOMY_COLUMNS, ROOMY_ROWS = 128, 1 << 17

# From so many columns and products in a pass, a search of all rows gains by inexact labels.
APPROXIMATE_COLUMNS, APPROXIMATE_WORK = 32, 1 << 26
TRAINING_ITERATIONS = 6
WIDE, WIDE_ITERATIONS = 256, 8  # from so many columns, late iterations cost little beside the rest
TRAINING_ROWS = (176, 224, 4096)  # for each cluster: the fewest if narrow, if wide, and the most
TRAINING_BALANCE = 5  # times √(n K) rows: an excess of K / rows, against a cost of rows / n
MANY_PASSES = 6
FEWEST_FOR_TWO_LEVELS = 512
TWO_LEVEL_ROWS = 128


class Request(NamedTuple):
    """The settings that shape a plan."""

    k: int
    algorithm: str = "auto"
    init: str = "k-means++"  # or "random", "callable" or "array"
    n_init: int | None = None
    is_long: bool = True  # whether `max_iter` allows many passes
    extra_iter: int = 0
    variant: str = ""  # or "trimmed" or "limited"

    @property
    def is_named(self) -> bool:
        return self.init in ("k-means++", "random")

    @property
    def is_textbook(self) -> bool:
        return self.algorithm in ("lloyd", "elkan") or (
            self.algorithm == "auto" and not self.is_named
        )


class Traits(NamedTuple):
    """What a plan needs to know of the rows."""

    n: int
    d: int
    place: str = "memory"  # or "disk" or "workers"
    sparse: bool = False
    spherical: bool = False
    incomplete: bool = False
    deduplicated: bool = False  # then these rows stand for more


class Plan(NamedTuple):
    steps: tuple[Step, ...]
    starts: int = 1  # that run the steps; the lowest inertia is kept


@lru_cache
def make_plan(request: Request, rows: Traits) -> Plan:
    label = (Label(),) if rows.deduplicated else ()
    if request.variant:
        return _variant(request, rows)
    if request.is_textbook:
        return Plan((*_textbook(request, rows), *label), _textbook_starts(request))
    if request.is_named and has_exact_solution(request.k, rows):
        return Plan((Optimal1D(), Converge()))
    steps = _fast(request, rows) if request.algorithm == "fast" else _search(request, rows)
    return Plan((*steps, *label), request.n_init or 1)


def has_exact_solution(k: int, rows: Traits) -> bool:
    plain = rows.place != "workers" and not (rows.sparse or rows.spherical or rows.incomplete)
    return rows.d == 1 and k > 1 and plain and rows.n <= MAX_ROWS


def may_deduplicate(request: Request, rows: Traits) -> bool:
    """Whether to look for identical rows before planning."""
    if rows.place != "memory" or request.algorithm == "fast" or request.variant:
        return False
    if request.is_textbook:  # seeds are drawn from the table, and few passes would not repay it
        return request.init == "array" and request.is_long
    return request.is_named and not has_exact_solution(request.k, rows)


def _variant(request: Request, rows: Traits) -> Plan:
    """Trimmed or limited: the usual search on a plain sample, and then the variant's iterations."""
    k, trimmed = request.k, request.variant == "trimmed"
    drop = (DropOutliers(),) if trimmed and request.is_named else ()
    if request.is_textbook or not request.is_named:
        return Plan((*drop, Seed(), Converge()), _textbook_starts(request))
    preset = PRESETS[request.algorithm]
    size = max(PRESETS["auto"].sample_size(rows.n, k), VARIANT_ROWS * k)
    swaps = Evolve(preset, ranks=False)
    search = (swaps,) if _evolves(request, rows) else (Seed(), Search(preset))
    work = min(rows.n, 2 * size) * (k + 16) * (rows.d + 16)
    tries = min(max(int(preset.variant_work / work), 1), 4 * preset.population)
    if trimmed:
        steps = Sample(size, approximate=False), *drop, *search, Converge()
        return Plan(steps, request.n_init or max(tries // 24, 1))
    draw = Sample(size, approximate=is_worth_sampling(rows.n, size))
    return Plan((draw, *search, Balance(tries), Converge()), request.n_init or 1)


def _textbook_starts(request: Request) -> int:
    usual = 1 if request.init == "k-means++" else 10
    return 1 if request.init == "array" else request.n_init or usual


def _textbook(request: Request, rows: Traits) -> tuple[Step, ...]:
    if rows.place != "workers" or request.init == "array":
        return Seed(), Converge()
    # Seeding takes many passes, and each would wait for the workers.
    size = PRESETS["auto"].sample_size(rows.n, request.k)
    draw = Coreset if request.init == "k-means++" else Sample
    return draw(size, approximate=False), Seed(), Converge()


def _search(request: Request, rows: Traits) -> tuple[Step, ...]:
    preset, k, named = PRESETS[request.algorithm], request.k, request.is_named
    size = preset.sample_size(rows.n, k, rows.place != "workers" and rows.d <= NARROW)
    if _evolves(request, rows):
        # Many centres in few columns form a pattern that breathing mends better than swaps do.
        patterned = rows.d <= NARROW and k >= MANY_OPTIMA and rows.n >= FEW_ROWS * k
        more = (Search(preset),) if request.algorithm == "best" or patterned else ()
        if rows.place != "workers" and _can_rank(rows.n, rows.d):
            return Evolve(preset), *more, Converge()
        ranks = rows.place == "memory" and _can_rank(size, rows.d)
        swaps = Evolve(preset._replace(fewest_rounds=4), ranks)
        if request.algorithm == "auto":  # the fourth round gains as much as ten passes of breaths
            preset = preset._replace(passes=2)
        return Coreset(size), swaps, Search(preset), Converge(sort=True)
    dense = rows.place == "memory" and not rows.sparse
    approximate = dense and rows.d >= APPROXIMATE_COLUMNS and rows.n * rows.d * k > APPROXIMATE_WORK
    if _is_used_whole(rows, size):
        if approximate:
            return Sample(rows.n), Seed(), Search(preset), Converge(sort=named)
        return Seed(sort=named), Search(preset), Converge()
    roomy = rows.place == "memory" and (rows.d >= ROOMY_COLUMNS or rows.n <= ROOMY_ROWS)
    if rows.n >= FEW_ROWS * k or not roomy:
        return Coreset(size), Seed(), Search(preset), Converge(sort=named)
    # The best moves on so thin a coreset fit its noise, so most of the search is left for all rows.
    first = preset._replace(passes=preset.passes / 3)
    rest = preset._replace(passes=preset.passes * 3 / 4, cycles=0, depth=DEPTH)
    return (
        Coreset(size),
        Seed(),
        Search(first),
        Search(rest, on_all_rows=True, approximate=approximate),
        Converge(sort=named),
    )


def _fast(request: Request, rows: Traits) -> tuple[Step, ...]:
    preset, k, named = PRESETS["fast"], request.k, request.is_named
    extra = request.extra_iter
    if k >= FEWEST_FOR_TWO_LEVELS and named:
        more: tuple[Step, ...] = (Train(extra),) if extra else ()
        if rows.d <= NARROW:  # passes are cheap here, and shares of the centres often far out
            more = Thin(preset.sample_size(rows.n, k)), Search(preset), Train(2 + extra)
        return Coreset(TWO_LEVEL_ROWS * k, light=True), TwoLevels(), *more, Label(sort=True)
    size = preset.sample_size(rows.n, k)
    # Given centres are not searched from, so that cluster i descends from centre i.
    start: tuple[Step, ...] = (Seed(),)
    if _is_used_whole(rows, size):
        if named:
            start = Seed(preset.trials, sort=True), Search(preset._replace(passes=0))
        return (Evolve(preset), Converge()) if _evolves(request, rows) else (*start, Converge())
    if named:
        search = Seed(preset.trials), Search(preset)
        swapping = preset._replace(population=6, rounds=3)  # costs little beside a large table
        start = (Thin(size), Evolve(swapping)) if _evolves(request, rows) else (Thin(size), *search)
    # Wide rows get more: their excess comes from the sample's noise, not from a poor optimum.
    narrow, wide, most = TRAINING_ROWS
    balanced = TRAINING_BALANCE * math.isqrt(rows.n * k)
    training = min(max(balanced, min(narrow + rows.d, wide) * k, size), most * k)
    train = Train((WIDE_ITERATIONS if rows.d >= WIDE else TRAINING_ITERATIONS) + extra)
    return Coreset(training, light=True), *start, train, Label(sort=named)


def _evolves(request: Request, rows: Traits) -> bool:
    plain = request.init == "k-means++" and not (rows.sparse or rows.spherical or rows.incomplete)
    return plain and 1 < request.k <= MOST_CLUSTERS and rows.d <= WIDE


def _can_rank(n: int, d: int) -> bool:
    return n * (d + 16) <= EVOLVED_VALUES


def _is_used_whole(rows: Traits, sample_size: int) -> bool:
    """Rows on workers have to come here first, however few."""
    return rows.place != "workers" and not is_worth_sampling(rows.n, sample_size)
