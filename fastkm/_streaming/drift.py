"""When a stream needs a search. Sooner follows a sorted stream more closely, and takes longer."""

import math

import numpy as np

from .._runtime.types import Array
from .state import Stream

# A search of m rows a cluster lasts until the weight is m-fold, if it had about enough rows.
ENOUGH_PER_CLUSTER, ENOUGH, ABOUT = 48, 2048, 1.25
EARLY_GROWTH = 4, 12  # otherwise it lasts until there are enough, within these limits
MOST_GROWTH = 64
WARY = 4  # growth of the weight for which a drift is taken to go on
WARY_GROWTH = 1.25  # between searches meanwhile
DRIFT = 0.03  # a change in J by this share
RISE = 0.1  # in J, that is worth a search though overfitting may explain it
NOISE = 1.5  # over the root of the sample's size: what a first drift must add to that
OVERFIT = 3.5  # over m: how much better a centre may fit m rows than the rows that follow
UNLIKE = 0.1  # new rows are of another kind if this share of them lies elsewhere, beyond chance
UNLIKE_DRIFT, UNLIKE_SHARE = 0.003, 0.05  # of J and of the weight, that such rows may add
UNLIKE_SPREAD = 0.05  # of J: the mean change in clusters' own, less its standard error
CHECK_GROWTH = 1.5  # between looks at that


def is_due(stream: Stream, total: float) -> bool:
    """Whether the stream has outgrown the last search."""
    (weight, then, per_cluster), lack = stream.searched, _lack(stream)
    if total < stream.drifts_until:
        growth = WARY_GROWTH
    elif lack > ABOUT:
        growth = min(max(lack, EARLY_GROWTH[0]), EARLY_GROWTH[1])
    elif stream.inertia > (1 + RISE) * then * total:  # as when a heavy tail has come to light
        growth = 2
    else:
        growth = min(per_cluster, MOST_GROWTH)
    return total >= weight * growth


def _lack(stream: Stream) -> float:
    """Enough rows, over those that the last search had."""
    return max(ENOUGH_PER_CLUSTER, ENOUGH / len(stream.centers)) / stream.searched[2]


def has_passed(before: float, after: float, growth: float) -> bool:
    """Whether a weight has passed a power of `growth`."""
    return before > 0 and math.log(before, growth) // 1 < math.log(after, growth) // 1


def is_worth_checking(stream: Stream, added: float, total: float) -> bool:
    """Whether to ask if `spreads_differ`, which costs a pass over the sample."""
    if 2 * stream.n_recent < stream.n_sampled or total < stream.drifts_until:
        return False
    return _lack(stream) <= ABOUT and has_passed(total - added, total, CHECK_GROWTH)


def spreads_differ(squares: Array, weights: Array, labels: Array, k: int) -> bool:
    """Whether clusters fit the later half of a sample otherwise than the earlier, beyond chance.

    Some fit better and some worse, while J stays the same, as groups emerge from an even spread.
    """
    shares = weights / weights.sum()
    cells = labels + k * (shares.cumsum() > 0.5)
    with np.errstate(all="ignore"):  # a cluster with rows in one half alone is left out
        squares = squares / (shares @ squares)
        totals = np.bincount(cells, shares, 2 * k)
        means = np.bincount(cells, shares * squares, 2 * k) / totals
        variances = np.bincount(cells, (shares * (squares - means[cells])) ** 2, 2 * k) / totals**2
        beyond = np.abs(means[:k] - means[k:]) - np.sqrt(variances[:k] + variances[k:])
    return bool(np.nansum(beyond * (totals[:k] + totals[k:])) > UNLIKE_SPREAD)


def has_drifted(stream: Stream, total: float) -> bool:
    """Whether the rows since the last search are of another kind. `total` is the weight of all."""
    return stream.searched[0] > 0 and (_has_changed(stream, total) or _is_unlike(stream, total))


def _has_changed(stream: Stream, total: float) -> bool:
    """Whether J has fallen since the last search, or risen more than in a steady stream."""
    weight, then, per_cluster = stream.searched
    change, margin = stream.inertia / total - then, DRIFT
    if total >= stream.drifts_until:
        margin += NOISE / math.sqrt(per_cluster * len(stream.centers))
    if change <= margin * then:
        return change < -margin * then
    # Centres fit their own rows best, above all in small clusters, of which heavy tails make many.
    counts = (stream.weights - stream.recent) * (per_cluster * len(stream.centers) / weight)
    overfit = OVERFIT * (1 / np.maximum(counts - 1, 0.5)).sum() / len(counts)
    return bool(change > (margin + overfit * (1 - weight / total)) * then)


def _is_unlike(stream: Stream, total: float) -> bool:
    """Whether the rows since the last search favour other clusters than the earlier ones did."""
    weight, then, per_cluster = stream.searched
    calm = abs(stream.inertia / total - then) <= UNLIKE_DRIFT * then
    if calm and 1 - weight / total < UNLIKE_SHARE:
        return False
    # Each cluster's share of the recent weight, less its share of the earlier weight.
    gaps = stream.recent * (1 / stream.recent.sum() + 1 / weight) - stream.weights / weight
    chance = math.sqrt(1 / per_cluster + len(gaps) / stream.n_recent)  # 2.5 times the usual
    return bool(np.abs(gaps).sum() / 2 > chance + UNLIKE)
