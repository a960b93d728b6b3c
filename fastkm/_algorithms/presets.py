"""How hard each algorithm tries. More of anything gives a lower distortion, later."""

import math
from typing import NamedTuple

from .._engine.lloyd import StoppingRule

FEWEST_SAMPLED = 1024
# Up to so many columns, rows are cheap and optima close, so a share may be this many a cluster.
NARROW, NARROW_ROWS = 4, 1024
DEPTH = 0.15  # of the first breath, as a share of K
MANY_OPTIMA = 8  # clusters, from which a small table gets the search's extra cycles in full


class Preset(NamedTuple):
    share: float  # of the rows that the search sees, within the next two limits
    rows_per_cluster: tuple[int, int]
    passes: float  # over all rows, whose cost the search may spend
    cycles: float  # that it may spend besides, which matters for small tables
    patience: int  # failures that end the search
    stop: StoppingRule  # between its moves
    population: int  # of trials side by side, where there are few clusters
    rounds: int  # of those that may fail; fewer with fewer than MANY_OPTIMA clusters
    evolving: float  # cycles that the rounds may take
    variant_work: float  # rows x centres x columns, over the tries of a trimmed or limited fit
    trials: int | None = None  # for each seed
    far_trials: int | None = None  # for each centre that a breath puts on a far row
    fewest_rounds: int = 3  # that their budget allows
    depth: float = DEPTH  # deeper gains more before the budget ends
    margin: float = 2  # by which plain clusters end the search; settling wins back half of a loss
    extending_gain: float = 3e-3  # share of J: a breath that gains more earns another
    ending_gain: float = -math.inf  # and one that gains less is the last

    def sample_size(self, n: int, k: int, narrow: bool = False) -> int:
        fewest, most = self.rows_per_cluster
        if narrow:
            most = max(most, NARROW_ROWS)
        return max(min(int(self.share * n), most * k), fewest * k, FEWEST_SAMPLED)

    def budget(self, one_pass: float, k: int) -> float:
        return self.passes * one_pass + self.cycles * min((k - 1) / MANY_OPTIMA, 1) ** 2


PRESETS = {
    "fast": Preset(
        share=0,
        rows_per_cluster=(20, 20),
        passes=0.3,
        cycles=0,
        patience=1,
        stop=StoppingRule(max_iter=2, tol=1e-3, relaxation=2, momentum=0.3),
        population=4,
        rounds=0,
        evolving=0,
        variant_work=0,
        trials=3,
        far_trials=8,
        extending_gain=0.1,  # a breath's iterations alone gain several percent
        ending_gain=0.01,  # smaller gains on so few rows are mostly chance
    ),
    "auto": Preset(
        share=1 / 4,
        rows_per_cluster=(48, 512),
        passes=12,
        cycles=2.4e6,
        patience=6,
        stop=StoppingRule(max_iter=5, tol=1e-4, relaxation=1.6),
        population=10,
        rounds=12,
        evolving=1.2e7,
        variant_work=1.7e8,
        depth=1 / 3,
    ),
    "best": Preset(
        share=1 / 2,
        rows_per_cluster=(512, 4096),
        passes=100,
        cycles=1e9,
        patience=200,
        stop=StoppingRule(max_iter=10, tol=1e-5, relaxation=1.6),
        depth=1 / 3,
        population=32,
        rounds=100,
        evolving=1e9,
        variant_work=1e10,
        margin=math.inf,
        extending_gain=3e-4,
    ),
}
