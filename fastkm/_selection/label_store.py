"""The labels of all the models of a sweep, in far less room than a row of them for each K.

Rows that share a cluster at every K form a cell. Each row keeps its cell's number, and each K a
label for every cell. A further K splits some cells, and notes where the new ones came from.
"""

from typing import Any

import numpy as np

from .. import _kernels
from .._runtime import parallel
from .._runtime.types import Array

STRIPE_ROWS = 1 << 16  # that number their cells together, in 16 bits

type Stripe = tuple[Array, list[Array], list[Array]]  # cells; for each K, labels and parents


def empty_store(n: int) -> list[Stripe]:
    sizes = np.diff([*range(0, n, STRIPE_ROWS), n])
    return [(np.zeros(size, np.uint16), [], []) for size in sizes]


def append(store: list[Stripe], labels: Array, k: int, threads: int) -> None:
    starts = range(0, len(labels), STRIPE_ROWS)
    tasks: list[Any] = [
        (stripe, labels[i : i + STRIPE_ROWS], k) for stripe, i in zip(store, starts, strict=True)
    ]
    parallel.run(_refine, tasks, threads)


def labels_at(store: list[Stripe], place: int) -> Array:
    """The labels that were appended at that place."""
    parts = []
    for cells, tables, parents in store:
        table = tables[place]
        for later in parents[place + 1 :]:
            table = np.concatenate([table, table[later]])
        parts.append(table.astype(np.int32).take(cells))
    return np.concatenate(parts)


def _refine(stripe: Stripe, labels: Array, k: int) -> None:
    cells, tables, parents = stripe
    table, new = _kernels.active.split_cells(cells, labels, len(tables[-1]) if tables else 1)
    tables.append(table.astype(np.min_scalar_type(k)))
    parents.append(new)
