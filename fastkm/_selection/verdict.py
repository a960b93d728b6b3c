"""Which K, if any: a bend in the curve proposes, and dips between the clusters confirm."""

import math
from collections.abc import Callable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from .._data import as_rows
from .._engine import nearest
from .._runtime.types import Array
from .dip_rows import DipRows
from .dips import depths

FEWEST_KS = 4  # in the caller's range
HORIZON = 30  # the curve is followed this far whatever the range; further costs short sweeps more
LOOKAHEAD = 3  # steps that a bend is measured against; more is steadier, and hides nested elbows
PLAIN_BEND = 1.5  # of sharpness; lower takes the wobbles of a curve for elbows
ALLOWANCE = 0.7  # over K, off that: two touching clusters in one column bend only a little
CLEAR_BEND = 2.5
MOST_BENDS = 5  # that are tried for dips
SHARPEST = 1000.0  # stands for a curve that reaches zero
# Depths are in standard errors. Raising the first two loses false elbows, and faint ones.
MEAN_DEPTH = 1.5  # needed over many links...
CHANCE_DEPTH = 0.6  # ...plus this over the root of their number
SHARP_CREDIT = 0.5  # off that for the sharpest bends: a handful of rows cannot show a deep dip
CLEAR_MARGIN = 0.7
CLEAR_DEPTH = 3.0  # of one dip
DEPTH_CAP = 6.0  # so that one deep dip does not vouch for many links
NEW_DIPS = 0.7  # for each cluster that a finer elbow adds
PROBES = (2, 4)  # multiples of the last K at which to look for structure beyond it
FEWEST_PROBE_ROWS = 15  # in a cluster: with fewer, no dip could show
PROBE_SHARE = 0.12  # of links with a clear dip; chance gives up to 0.04
FEWEST_REPEATS = 3  # of each distinct row on average, for those rows to be the clusters
RUNNERS_UP = 3

Outcome = Literal["found", "no structure", "range too short"]


class Verdict(NamedTuple):
    outcome: Outcome
    best_k: int | None
    scores: Array
    runners_up: tuple[int, ...]
    is_clear: bool
    sentence: str


class Bend(NamedTuple):
    k: int
    sharpness: float
    depths: Array

    @property
    def depth(self) -> float:
        return float(np.minimum(self.depths, DEPTH_CAP).mean())

    @property
    def margin(self) -> float:
        """How far the mean depth exceeds what an elbow needs."""
        credit = SHARP_CREDIT * min(max(self.sharpness / CLEAR_BEND - 1, 0), 1)
        return self.depth + credit - MEAN_DEPTH - CHANCE_DEPTH / math.sqrt(len(self.depths))

    @property
    def has_dips(self) -> bool:
        return self.margin >= 0

    @property
    def n_dips(self) -> int:
        return int((self.depths >= MEAN_DEPTH + CHANCE_DEPTH).sum())


class Evidence(NamedTuple):
    """A curve over `traced_ks`, and the sample that it was traced on."""

    ks: Array
    distortions: Array
    centers: Callable[[int], Array]  # for any K: on the curve, or beyond its end
    rows: DipRows
    n: float  # rows that the sample stands for
    threads: int

    def depths(self, k: int) -> Array:
        centers = self.centers(k).astype(np.float64)
        labels = nearest.labels(as_rows(self.rows.points, None, self.threads), centers)
        return depths(self.rows, centers, labels)


def traced_ks(ks: list[int], n: int) -> list[int]:
    """The caller's K, and the others that make the verdict the same for any range."""
    if len(ks) < FEWEST_KS:
        return ks
    step = ks[-1] - ks[-2] if ks[-1] > HORIZON else 1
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
    scores[1:-1] = before / np.maximum(after, np.maximum(before / SHARPEST, 1e-12))
    return scores


def too_few(ks: list[int]) -> Verdict:
    sentence = (
        f"Range too short: an elbow needs at least {FEWEST_KS} values of K. Sweep more, or "
        "compare these by another criterion."
    )
    return Verdict("range too short", None, np.full(len(ks), np.nan), (), False, sentence)


def by_elbow(ks: list[int], evidence: Evidence) -> Verdict:
    """The verdict on the caller's `ks`."""
    # Rounded rows let J fall to zero, where the rows that they stand for would not.
    scores = sharpness(evidence.ks, evidence.distortions + evidence.rows.blur)
    bends = list(_bends(evidence, scores))
    elbow = _point_masses(evidence) or _finest(bends)
    scores = scores[np.searchsorted(evidence.ks, ks)]

    def verdict(outcome: Outcome, best_k: int | None, is_clear: bool, sentence: str) -> Verdict:
        others = [bend.k for bend in bends if bend.k in ks and bend.k != best_k]
        return Verdict(outcome, best_k, scores, tuple(others[:RUNNERS_UP]), is_clear, sentence)

    if _goes_on(evidence, elbow):
        sentence = f"Range too short: there seem to be more than {ks[-1]} clusters. Sweep further."
        return verdict("range too short", None, False, sentence)
    if elbow is None:
        is_clear = not any(bend.sharpness >= CLEAR_BEND or bend.n_dips for bend in bends)
        sentence = (
            "No structure: the curve has no elbow with gaps between its clusters. "
            if is_clear
            else "No structure, on balance: the curve bends, but few gaps part its clusters. "
        )
        return verdict("no structure", None, is_clear, sentence + "Choose K by its purpose.")
    if not ks[0] <= elbow.k <= ks[-1]:
        sentence = f"Range too short: the elbow seems to lie outside it, near K = {elbow.k}."
        return verdict("range too short", None, False, sentence)
    best_k = next(k for k in ks if k >= elbow.k)
    if best_k != elbow.k:
        sentence = f"The elbow is at K = {elbow.k}; the next K that was swept is {best_k}."
        return verdict("found", best_k, False, sentence)
    is_clear = elbow.sharpness >= CLEAR_BEND and elbow.margin >= CLEAR_MARGIN
    sentence = (
        f"A {'clear' if is_clear else 'weak'} elbow at K = {best_k}: the curve falls "
        f"{elbow.sharpness:.1f} times as fast before it as after, and {elbow.n_dips} of "
        f"{best_k - 1} links between neighbouring clusters cross a gap."
    )
    return verdict("found", best_k, is_clear, sentence)


def _bends(evidence: Evidence, scores: Array) -> Iterator[Bend]:
    """The sharpest first. Past half the rows, J falls only because clusters are single rows."""
    eligible = scores >= PLAIN_BEND - ALLOWANCE / evidence.ks
    eligible &= 2 * evidence.ks <= len(evidence.rows.points)
    if evidence.ks[-1] < len(evidence.rows.points):
        eligible[-LOOKAHEAD:] = False
    found = np.flatnonzero(eligible)
    for i in found[np.argsort(-scores[found], kind="stable")][:MOST_BENDS]:
        k = int(evidence.ks[i])
        bend = Bend(k, float(scores[i]), evidence.depths(k))
        # The curve always bends sharply where clusters become as small as the grid's cells.
        on_grid = evidence.distortions[i] < evidence.rows.blur
        if not on_grid or bend.margin >= SHARP_CREDIT + CLEAR_MARGIN:
            yield bend


def _finest(bends: list[Bend]) -> Bend | None:
    """The sharpest bend with dips, unless its clusters are groups of separate clusters."""
    confirmed = [bend for bend in bends if bend.has_dips]
    if not confirmed:
        return None
    best = confirmed[0]
    for bend in sorted(confirmed, key=lambda bend: bend.k):
        parted = bend.n_dips - best.n_dips >= NEW_DIPS * (bend.k - best.k)
        if bend.k > best.k and bend.sharpness >= PLAIN_BEND and parted:
            best = bend
    return best


def _point_masses(evidence: Evidence) -> Bend | None:
    """A few rows, each repeated and not on a grid, are clusters without any spread."""
    k = len(evidence.rows.points)
    if evidence.rows.blur or not 1 < k <= min(HORIZON, evidence.n / FEWEST_REPEATS):
        return None
    return Bend(k, SHARPEST, np.full(k - 1, DEPTH_CAP))


def _goes_on(evidence: Evidence, elbow: Bend | None) -> bool:
    """Whether finer clusterings show dips that the elbow, if any, does not account for."""
    last = int(evidence.ks[-1])
    settled = elbow is not None and elbow.sharpness >= CLEAR_BEND
    for k in [last] if settled else [last, *(last * factor for factor in PROBES)]:
        if k * FEWEST_PROBE_ROWS > len(evidence.rows.points):
            break
        needed = max(PROBE_SHARE * k, 1.5 * elbow.k + 2 if elbow else 0)
        if needed < k and (evidence.depths(k) >= CLEAR_DEPTH).sum() >= needed:
            return True
    return False
