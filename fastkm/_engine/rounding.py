"""Brings weighted clusters back within their limits, once split rows have gone to one side."""

import numpy as np

from .._data import Rows
from .._runtime.types import Array
from . import nearest

CANDIDATES = 256  # rows of a cluster that may be moved or exchanged: the cheapest, and a spread
PARTNERS = 12  # nearest clusters that are tried before all are
DETOURS = 200  # random exchanges where no step helps, before giving up


def evened(rows: Rows, centers: Array, labels: Array, loads: Array) -> Array:
    """Move rows from the largest cluster to the smallest, until no row could bring them closer."""
    labels, k = labels.copy(), len(centers)
    while True:
        sizes, counts = np.bincount(labels, loads, k), np.bincount(labels, loads > 0, k)
        a, b = (sizes * (counts > 1)).argmax(), sizes.argmin()
        if counts[b] and sizes[a] - sizes[b] <= loads.max() * (1 + 1e-12):
            return labels
        members = np.flatnonzero((labels == a) & (loads > 0))
        members, costs = _candidates(rows, centers[[a, b]], members, loads)
        cheapest = int((costs / loads.take(members)).argmin())
        labels[members.item(cheapest)] = b


def within_limits(
    rows: Rows, centers: Array, labels: Array, loads: Array, least: Array, most: Array
) -> Array:
    """Move or exchange rows, each time by the step that mends most for its cost."""
    labels, k, rng, detours = labels.copy(), len(centers), np.random.default_rng(0), 0
    slack = 1e-13 * loads.sum()  # for rounding in the sums
    limits = least - slack, most + slack
    for _ in range(100 * k + 10 * DETOURS):
        sizes = np.bincount(labels, loads, k)
        breaches = _breach(sizes, *limits)
        if not breaches.any():
            return labels
        a = int(breaches.argmax())
        near = nearest.distances(rows.like(centers), centers[a : a + 1])[:, 0].argsort()
        near = near[near != a]
        for partners in near[:PARTNERS], near[PARTNERS:]:
            steps = [_step(rows, centers, labels, loads, sizes, limits, a, b) for b in partners]
            if steps and (best := min(steps))[0] < np.inf:
                break
        else:
            if (detours := detours + 1) > DETOURS:
                break
            pair = rng.choice(np.flatnonzero(loads), 2, replace=False)
            labels[pair] = labels.take(np.flip(pair))
            continue
        _, b, leaving, coming = best
        if leaving >= 0:
            labels[leaving] = b
        if coming >= 0:
            labels[coming] = a
    raise ValueError(
        "No way was found to keep whole rows within the limits, though split rows would fit: the "
        f"heaviest weighs {loads.max():g}. Widen size_min or size_max by up to that much."
    )


def _breach(sizes: Array, least: Array | float, most: Array | float) -> Array:
    lacking: Array = least - sizes
    beyond: Array = sizes - most
    return lacking.clip(0) + beyond.clip(0)


def _step(
    rows: Rows,
    centers: Array,
    labels: Array,
    loads: Array,
    sizes: Array,
    limits: tuple[Array, Array],
    a: int,
    b: int,
) -> tuple[float, int, int, int]:
    """The best cost for what it mends; b; and the rows that go to b and to a, or -1 for none."""
    (leaving, out_costs), (coming, in_costs) = (
        _candidates(
            rows, centers[[own, other]], np.flatnonzero((labels == own) & (loads > 0)), loads
        )
        for own, other in ((a, b), (b, a))
    )
    flow: Array = np.subtract.outer(*(np.append(loads.take(each), 0) for each in (leaving, coming)))
    least, most = limits
    before = _breach(sizes, least, most)
    after_a = _breach(sizes.item(a) - flow, least.item(a), most.item(a))
    after_b = _breach(sizes.item(b) + flow, least.item(b), most.item(b))
    mended: Array = before.item(a) + before.item(b) - after_a - after_b
    costs: Array = np.add.outer(np.append(out_costs, 0), np.append(in_costs, 0))
    costs = costs.clip(1e-300)
    helps = mended > 1e-9 * before.item(a)
    with np.errstate(all="ignore"):
        rates = np.where(helps, costs / mended, np.inf)
    i, j = np.unravel_index(rates.argmin(), rates.shape)
    return rates[i, j], b, np.append(leaving, -1)[i], np.append(coming, -1)[j]


def _candidates(rows: Rows, pair: Array, members: Array, loads: Array) -> tuple[Array, Array]:
    """Members, and what each would add by going from the first of two centres to the second."""
    if not len(members):
        return members, np.zeros(0)
    squares = nearest.distances(rows.subset(members), pair.astype(np.float64)) ** 2
    costs = (squares[:, 1] - squares[:, 0]) * loads[members]
    order = costs.argsort()
    half, step = CANDIDATES // 2, len(order) // (CANDIDATES // 2) + 1
    chosen: Array = np.union1d(order[:half], order[::step])
    return members[chosen], costs[chosen]
