"""A stream's weighted sample of all its rows, kept as blocks of plain arrays."""

from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

from .. import _kernels
from .._data import Rows
from .._data.convert import is_small_float
from .._data.local import local_rows, stack
from .._data.sparse import SparseRows
from .._engine.local import LocalAssignment
from .._runtime import cost
from .._runtime.random import RandomGenerator
from .._runtime.types import Array
from .state import Block, Stream


def whole(assignment: LocalAssignment) -> Block:
    """Every row of a chunk that has weight."""
    certain = np.full(len(assignment.centers), np.inf)
    return _block(assignment, *_keep_some(assignment, certain, 0, 0))


def draw(
    assignment: LocalAssignment, weights: Array, inertia: float, size: int, rng: RandomGenerator
) -> Block:
    """Keep each row with odds that would leave `size` of the whole stream, and reweigh it.

    Half of the odds go equally to the clusters, whose `weights` are given, so that small ones last.
    The rest go by share of the `inertia`, so that distant rows are seen, or without one by weight.
    """
    total = weights.sum()
    odds = (size / 2 / len(weights)) / np.maximum(weights, 1e-100 * total)
    if not inertia:
        odds += size / 2 / total
    return _block(
        assignment, *_keep_some(assignment, odds, inertia and size / 2 / inertia, rng.seed())
    )


def _keep_some(
    assignment: LocalAssignment, odds: Array, per_square: float, seed: int
) -> tuple[Array, Array]:
    """Rows drawn by weight times ``odds[label] + per_square * D²``, and their new weights."""
    rows, packed = assignment.rows, assignment.packed if per_square else None
    task = partial(
        _kernels.active.keep_some, assignment.kernel_labels, odds, packed, per_square, seed
    )
    parts = rows.split(task, cost.exact(rows.width) if per_square else cost.LOOSENING)
    kept, weights = map(np.concatenate, zip(*parts, strict=True))
    return kept, weights


def _block(assignment: LocalAssignment, kept: Array, weights: Array) -> Block:
    rows = assignment.rows
    values = plain(rows.gather(kept)) if len(kept) else None
    if values is not None and rows.columns is not None:
        values = values[0], rows.columns[values[1]], values[2]
    return values, weights, assignment.labels[kept]


def joined(stream: Stream, chunk: Rows) -> tuple[Rows, Array, Block]:
    """The sample as rows, the centres in a type to match, and the sample as one block."""
    values, weights, _ = block = join(stream.blocks, chunk.n_features)
    matrix = _matrix(values, chunk.n_features)
    rows = local_rows(matrix, weights, chunk.threads, chunk.spherical, whole=False)
    if isinstance(rows, SparseRows) and chunk.columns is not None:
        rows = rows.restricted_to(chunk.columns)
    return rows, stream.centers.astype(np.promote_types(stream.centers.dtype, rows.dtype)), block


def assigned(stream: Stream, chunk: Rows) -> tuple[LocalAssignment, Block]:
    """The sample by the present centres, and as one block."""
    rows, centers, block = joined(stream, chunk)
    assignment = LocalAssignment(rows.approximated(), centers)
    assignment.is_trained = True
    return assignment, block


def thinned(stream: Stream, chunk: Rows, size: int, rng: RandomGenerator) -> Stream:
    assignment = assigned(stream, chunk)[0]
    block = draw(assignment, stream.weights, max(stream.inertia, assignment.inertia), size, rng)
    return stream._replace(blocks=(block,), n_sampled=len(block[1]))


def join(blocks: tuple[Block, ...], d: int) -> Block:
    values, weights, owners = zip(*blocks, strict=True)
    joined = plain(stack([_matrix(part, d) for part in values]))
    return joined, np.concatenate(weights), np.concatenate(owners)


def plain(matrix: Any) -> Any:
    """In NumPy's own types, so that a pickle needs no other library."""
    if isinstance(matrix, np.ndarray):
        return matrix.astype(np.float32) if is_small_float(matrix.dtype) else matrix
    return matrix.data, matrix.indices, matrix.indptr


def _matrix(values: Any, d: int) -> Any:
    if isinstance(values, tuple):
        return import_module("scipy.sparse").csr_array(values, (len(values[2]) - 1, d))
    return values
