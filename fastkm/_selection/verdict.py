"""Which K is best, and whether any is real.

The best K has the most links between neighbouring clusters that cross a dip in the density, and the
fewest that do not: a split cluster adds a link without a dip, and two joined ones lose a link with
one. A bend in the curve adds to that, since small or touching clusters cannot show deep dips.
"""

import math
from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from .._data import Rows
from .._runtime.types import Array
from .dip_rows import DipRows
from .dips import depths

HORIZON = 30  # the curve is followed this far whatever the range; further costs short sweeps more
LOOKAHEAD = 3  # steps that a bend is measured against; more is steadier, and hides nested elbows
PLAIN_BEND = 1.5  # of sharpness; lower takes the wobbles of a curve for elbows
ALLOWANCE = 0.7  # over K, off that: two touching clusters in one column bend only a little
CLEAR_BEND = 2.5
MOST_BENDS = 4  # that are tried for dips
BEND_WORTH = 2  # links, for each e-fold of sharpness
SHARPEST = 1000.0  # stands for a curve that reaches zero
# Depths are in standard errors.
DIP = 2  # a link counts for its K above this depth, fully from one more, and against it below
DEEP_DIP = 4.5  # which chance does not give on any link of any K
MEAN_DEPTH = 1.5  # needed over many links...
CHANCE_DEPTH = 0.6  # ...plus this over the root of their number
SHARP_CREDIT = 0.5  # off that for the sharpest bends: a handful of rows cannot show a deep dip
CLEAR_MARGIN = 0.7  # beyond that, from which no bend is needed
DEPTH_CAP = 6.0  # so that one deep dip does not vouch for many links
PROBES = (1, 2, 4)  # multiples of the last K at which to look for structure beyond it
FEWEST_PROBE_ROWS = 15  # in a cluster: with fewer, no dip could show
PROBE_SHARE = 0.12  # of links with a full dip; chance gives up to 0.04
FEWEST_REPEATS = 3  # of each distinct row on average, for those rows to be the clusters
RUNNERS_UP = 3

Outcome = Literal["found", "no structure", "range too short"]


class Verdict(NamedTuple):
    outcome: Outcome
    best_k: int | None
    suggested_k: int
    scores: Array
    runners_up: tuple[int, ...]
    is_clear: bool
    sentence: str


class Candidate(NamedTuple):
    k: int
    sharpness: float
    depths: Array
    on_grid: bool = False  # the curve always bends where clusters are as small as rounding's cells

    @property
    def support(self) -> float:
        bend = BEND_WORTH * math.log(max(self.sharpness, 1)) * (not self.on_grid)
        return float((self.depths - DIP).clip(-DIP, 1).sum()) + bend

    @property
    def margin(self) -> float:
        """How far the mean depth exceeds what a bend needs."""
        credit = SHARP_CREDIT * min(max(self.sharpness / CLEAR_BEND - 1, 0), 1) * (not self.on_grid)
        needed = MEAN_DEPTH + CHANCE_DEPTH / math.sqrt(len(self.depths))
        return float(np.minimum(self.depths, DEPTH_CAP).mean()) + credit - needed

    @property
    def is_bend(self) -> bool:
        return self.sharpness >= PLAIN_BEND - ALLOWANCE / self.k and not self.on_grid

    @property
    def is_real(self) -> bool:
        return self.margin >= (0 if self.is_bend else CLEAR_MARGIN)

    def n_dips(self, depth: float = DIP) -> int:
        return int((self.depths >= depth).sum())


class Evidence(NamedTuple):
    """A curve over `traced_ks`, and the sample that it was traced on."""

    ks: Array
    distortions: Array
    centers: Callable[[int], Array]  # for any K: on the curve, or off it
    rows: DipRows
    n: float  # rows that the sample stands for
    halves: list[Rows]

    def depths(self, k: int) -> Array:
        return depths(self.halves, self.centers(k).astype(np.float64))


def traced_ks(ks: list[int], n: int) -> list[int]:
    """The caller's K, and the others that make the verdict the same for any range."""
    step = ks[-1] - ks[-2] if ks[-1] > HORIZON and len(ks) > 1 else 1
    ahead = range(ks[-1], ks[-1] + LOOKAHEAD * step + 1, step)
    extra = {*range(1, HORIZON + LOOKAHEAD + 1), *ahead}
    return sorted({*ks, *(k for k in extra if k <= n)})


def sharpness(ks: Array, distortions: Array) -> Array:
    """How many times faster log J falls with log K on the way to each K than just after it.

    Without clusters J is close to a power of K, which gives about one, in any units.
    """
    scores = np.full(len(ks), np.nan)
    if len(ks) < 3 or not distortions[0] > 0:
        return scores
    logs = np.log(np.maximum(distortions / distortions[0], 1e-300))
    slopes = -np.diff(logs) / np.diff(np.log(ks))
    padded = np.concatenate([slopes, np.zeros(LOOKAHEAD - 1)])
    after = np.max([padded[i : i + len(slopes) - 1] for i in range(1, LOOKAHEAD + 1)], axis=0)
    before = np.maximum(slopes[:-1], 0)
    least: Array = (before / SHARPEST).clip(1e-12)
    scores[1:-1] = before / np.maximum(after, least)
    return scores


def by_elbow(ks: list[int], evidence: Evidence) -> Verdict:
    """The verdict on the caller's `ks`."""
    # Rounded rows let J fall to zero, where the rows that they stand for would not.
    scores = sharpness(evidence.ks, evidence.distortions + evidence.rows.blur)
    ranked = _candidates(evidence, scores)
    scores = scores[np.searchsorted(evidence.ks, ks)]
    best = _point_masses(evidence) or next((each for each in ranked if each.is_real), None)
    goes_on = _goes_on(evidence, best)
    if not (best or goes_on):  # arcs and chains have gaps, though no K parts just those
        best = next((each for each in ranked if each.n_dips(DEEP_DIP)), None)

    def verdict(outcome: Outcome, k: int | None, is_clear: bool, sentence: str) -> Verdict:
        others = [each for each in ranked if each.k in ks and each.k != k]
        sharpest = ks[int(np.nan_to_num(scores, nan=-1).argmax())]
        suggested = k or (others[0].k if others else sharpest)
        if outcome == "range too short" and not (others and others[0].is_real):
            suggested = ks[0] if best and best.k < ks[0] and not goes_on else ks[-1]
        if k is None:
            sentence += f" If a K is needed now, {suggested} is the most defensible."
        return Verdict(
            outcome, k, suggested, scores, _alternatives(others, best), is_clear, sentence
        )

    if goes_on:
        sentence = f"Range too short: there seem to be more than {ks[-1]} clusters. Sweep further."
        return verdict("range too short", None, False, sentence)
    if best is None:
        is_clear = not any(each.is_bend and each.sharpness >= PLAIN_BEND for each in ranked)
        sentence = (
            "No structure: the curve has no elbow, and no gaps part its clusters. "
            if is_clear
            else "No structure, on balance: the curve bends, but few gaps part its clusters. "
        )
        return verdict("no structure", None, is_clear, sentence + "Choose K by its purpose.")
    if not ks[0] <= best.k <= ks[-1]:
        sentence = f"Range too short: the best K seems to lie outside it, near K = {best.k}."
        return verdict("range too short", None, False, sentence)
    k = next(k for k in ks if k >= best.k)
    if k != best.k:
        sentence = f"The best K is {best.k}; the next K that was swept is {k}."
        return verdict("found", k, False, sentence)
    return verdict("found", k, *_confidence(best, ranked))


def _confidence(best: Candidate, ranked: list[Candidate]) -> tuple[bool, str]:
    sharp, parted = best.sharpness >= CLEAR_BEND, best.depths.min() >= DEEP_DIP
    rivalled = any(
        each.is_real and each.is_bend and each.sharpness > best.sharpness for each in ranked
    )
    is_clear = bool(best.margin >= CLEAR_MARGIN and (sharp or (parted and not rivalled)))
    bend = f"falls {best.sharpness:.1f} times as fast before it as after"
    trust = (
        "You can rely on it."
        if is_clear
        else "Take it as a fair choice, and look at the clusters and any runners-up."
        if best.is_real
        else "The rows have gaps, but not round clusters: take it as one way to cut them."
    )
    links = f"{best.n_dips()} of {best.k - 1} links between neighbouring clusters cross a gap"
    degree = "clear" if is_clear else "weak"
    if best.is_bend:
        return is_clear, f"A {degree} elbow at K = {best.k}: the curve {bend}, and {links}. {trust}"
    return is_clear, f"No elbow, but {degree} gaps at K = {best.k}: {links}. {trust}"


def _candidates(evidence: Evidence, scores: Array) -> list[Candidate]:
    """The sharpest bends, and the K that their dips point to; the best supported first."""
    # Past half the rows, J falls only because clusters are single rows.
    eligible = (evidence.ks > 1) & (2 * evidence.ks <= len(evidence.rows.points))
    if evidence.ks[-1] < len(evidence.rows.points):
        eligible[-LOOKAHEAD:] = False
    places = {int(evidence.ks[i]): i for i in np.flatnonzero(eligible)}
    scores, tried = np.nan_to_num(scores), {}
    waiting = [2, *sorted(places, key=lambda k: -scores.item(places[k]))[:MOST_BENDS]]
    ranked: list[Candidate] = []
    while waiting := [k for k in dict.fromkeys(waiting) if k in places and k not in tried]:
        for k in waiting:
            on_grid = evidence.distortions.item(places[k]) < evidence.rows.blur
            tried[k] = Candidate(k, scores.item(places[k]), evidence.depths(k), on_grid)
        ranked = sorted(tried.values(), key=lambda each: -each.support)
        waiting = [tried[k].n_dips(DIP + 1) + 1 for k in waiting]
        if ranked[0].support > 0 and ranked[0].sharpness < CLEAR_BEND:
            waiting += [ranked[0].k - 1, ranked[0].k + 1]
    return ranked


def _alternatives(others: list[Candidate], best: Candidate | None) -> tuple[int, ...]:
    """Bends that stand on their own. Dips alone would vouch for any K below the best."""
    bends = [each for each in others if each.is_bend and (each.is_real or best is None)]
    bends.sort(key=lambda each: -each.sharpness)
    if best:  # a neighbour on its slope is no alternative
        sharp = min(best.sharpness, CLEAR_BEND)
        bends = [each for each in bends if abs(each.k - best.k) > 1 or each.sharpness > sharp]
    return tuple(each.k for each in bends[:RUNNERS_UP])


def _point_masses(evidence: Evidence) -> Candidate | None:
    """A few rows, each repeated and not on a grid, are clusters without any spread."""
    k = len(evidence.rows.points)
    if evidence.rows.blur or not 1 < k <= min(HORIZON, evidence.n / FEWEST_REPEATS):
        return None
    return Candidate(k, SHARPEST, np.full(k - 1, DEPTH_CAP))


def _goes_on(evidence: Evidence, best: Candidate | None) -> bool:
    """Whether finer clusterings show many more dips than the best accounts for.

    Curved clusters show more dips at any finer K, but ever fewer beside the links without one.
    """
    last = int(evidence.ks[-1])
    settled = best is not None and best.sharpness >= CLEAR_BEND
    for k in (last * factor for factor in PROBES[: 1 if settled else None]):
        if k * FEWEST_PROBE_ROWS > len(evidence.rows.points) or (best and 1.5 * best.k + 2 >= k):
            continue
        finer = Candidate(k, 1, evidence.depths(k))
        needed = max(PROBE_SHARE * k, 1.5 * best.k + 2 if best else HORIZON / 4)
        if finer.n_dips(DIP + 1) >= needed and (best is None or finer.support > best.support):
            return True
    return False
