"""When a stream needs a search. Sooner follows a sorted stream more closely, and takes longer."""

import math

import numpy as np

from .state import Stream

# A search of m rows a cluster lasts until the weight is m-fold, if it had about enough rows.
ENOUGH_PER_CLUSTER, ENOUGH, ABOUT = 48, 2048, 1.25
EARLY_GROWTH = 4, 12  # otherwise it lasts until there are enough, within these limits
MOST_GROWTH = 64
WARY = 4  # growth of the weight for which a drift is taken to go on
RESTART = 1.25  # growth between new starts meanwhile
DRIFT = 0.03  # a change in J by this share
NOISE = 1.5  # over the root of the sample's size: what a first drift must add to that
OVERFIT = 3.5  # over m: how much better a centre may fit m rows than the rows that follow
UNLIKE = 0.1  # new rows are of another kind if this share of them lies elsewhere, beyond chance
UNLIKE_DRIFT, UNLIKE_SHARE = 0.003, 0.05  # of J and of the weight, that such rows may add


def is_due(stream: Stream, total: float) -> bool:
    """Whether the stream has outgrown the last search."""
    weight, _, per_cluster = stream.searched
    lack = max(ENOUGH_PER_CLUSTER, ENOUGH / len(stream.centers)) / per_cluster
    if total < stream.drifts_until:
        growth = RESTART
    elif lack > ABOUT:
        growth = min(max(lack, EARLY_GROWTH[0]), EARLY_GROWTH[1])
    else:
        growth = min(per_cluster, MOST_GROWTH)
    return total >= weight * growth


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
