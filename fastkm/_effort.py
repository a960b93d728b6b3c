"""How hard each algorithm tries. More of anything gives a lower distortion, later."""

import math
from typing import NamedTuple

from ._lloyd import StoppingRule

FEWEST_SAMPLED = 1024
# Up to so many columns, rows are cheap and optima close, so a share may be this many a cluster.
NARROW, NARROW_ROWS = 4, 1024
FEW_ROWS = 512  # a cluster, below which a summary is too noisy for the whole search
# A search of all rows keeps several sets of bounds. They are small beside so many columns or rows.
ROOMY_COLUMNS, ROOMY_ROWS = 128, 1 << 17
DEPTH = 0.15  # of the first breath, as a share of K
MANY_OPTIMA = 8  # clusters, from which a small table gets the search's extra cycles in full
OVERSHOOT = 1.6  # gains most in the first few iterations; it would slow the last ones


class Effort(NamedTuple):
    share: float  # of the rows that the search sees, within the next two limits
    rows_per_cluster: tuple[int, int]
    passes: float  # over all rows, whose cost the search may spend
    cycles: float  # that it may spend besides, which matters for small tables
    patience: int  # failures that end the search
    stop: StoppingRule  # between its moves
    trials: int | None = None  # for each seed
    depth: float = DEPTH  # deeper gains more before the budget ends
    margin: float = 2  # by which plain clusters end the search; settling wins back half of a loss
    bargain: float = 3e-3  # share of J: while each breath gains more, the budget does not apply

    def sample_size(self, n: int, k: int, narrow: bool = False) -> int:
        fewest, most = self.rows_per_cluster
        if narrow:
            most = max(most, NARROW_ROWS)
        return max(min(int(self.share * n), most * k), fewest * k, FEWEST_SAMPLED)

    def budget(self, one_pass: float, k: int) -> float:
        return self.passes * one_pass + self.cycles * min((k - 1) / MANY_OPTIMA, 1) ** 2


EFFORTS = {
    "fast": Effort(0, (20, 20), 0.3, 0, 1, StoppingRule(2, 1e-3, stride=1.8), trials=3, bargain=1),
    "auto": Effort(
        1 / 4, (48, 512), 12, 2.4e6, 6, StoppingRule(5, 1e-4, stride=OVERSHOOT), depth=1 / 3
    ),
    "best": Effort(
        1 / 2,
        (512, 4096),
        100,
        1e9,
        200,
        StoppingRule(10, 1e-5, stride=OVERSHOOT),
        depth=1 / 3,
        margin=math.inf,
        bargain=3e-4,
    ),
}

# What "fast" does after its search, or for many centres in place of it.
TRAINING = StoppingRule(8, 1e-4, stride=1.9)
WIDE, WIDE_ITERATIONS = 256, 12  # from so many columns, late iterations cost little beside the rest
TRAINING_ROWS = (176, 224, 4096)  # for each cluster: the fewest if narrow, if wide, and the most
FEWEST_FOR_TWO_LEVELS = 512
TWO_LEVEL_ROWS = 128


def summary_is_thin(n: int, k: int, d: int) -> bool:
    """Whether the search should go on over all rows."""
    return n < FEW_ROWS * k and (d >= ROOMY_COLUMNS or n <= ROOMY_ROWS)


def training(stop: StoppingRule, d: int) -> StoppingRule:
    """The caller's `max_iter` can lower the iterations, but not raise them."""
    most = WIDE_ITERATIONS if d >= WIDE else TRAINING.max_iter
    return TRAINING._replace(max_iter=min(most, stop.max_iter))


def training_size(n: int, k: int, d: int = 0) -> int:
    """Wide rows get more: their excess comes from the sample's noise, not from a poor optimum."""
    narrow, wide, most = TRAINING_ROWS
    return min(max(n // 128, min(narrow + d // 8, wide) * k), most * k)
