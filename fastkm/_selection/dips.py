"""Whether the density of rows dips between neighbouring centres.

k-means cuts any cloud into pieces, and the curve of a cloud can bend too. What tells clusters from
pieces is a dip. Rows are counted along a tube through two centres, whatever their labels: a
log-concave density has one peak along any such tube, so a dip is either chance or structure.
"""

import math

import numpy as np

from .. import _kernels
from .._data import Rows
from .._engine import nearest
from .._engine.dispatch import assign
from .._runtime.types import Array

BINS = 10  # between two centres; more finds narrower dips, with fewer rows in each bin
MARGIN = 3  # bins behind each centre
WINDOWS = (2, 4)  # widths compared, in bins; each one more finds more dips, and more by chance
TUBE = 1.0  # standard deviations above the mean squared distance from the line; wider blurs


def depths(halves: list[Rows], centers: Array) -> Array:
    """The depth, in standard errors, of the dip on each link of the centres' spanning tree.

    With many columns, a line fitted to some rows parts those rows by chance. So each half of the
    rows is counted along lines that the other half drew.
    """
    links, bins = _kernels.active.spanning_tree(centers), BINS + 2 * MARGIN
    labels, means = zip(*(_assigned(half, centers) for half in halves), strict=True)
    counts = np.zeros((len(links), bins, 2))
    for rows, own, anchors, guides in zip(halves, labels, means, means[::-1], strict=True):
        if len(guides) <= rows.d:  # columns that part no centres would widen the tube
            frame = _frame(guides)
            rows = rows.like(_coordinates(rows, frame), rows.weights)
            guides, anchors = (_coordinates(rows.like(each), frame) for each in (guides, anchors))
        ends, axes = anchors[links.T], np.subtract(*guides[links.T[::-1]])
        axes /= np.sqrt(np.vecdot(axes, axes))[:, None].clip(1e-300)
        spans = np.abs(np.vecdot(ends[1] - ends[0], axes)) * (bins / BINS)
        _kernels.active.Tubes(rows.kernel, own, links, axes, ends.mean(axis=0), spans, TUBE, counts)
    return _deepest(counts.transpose(2, 0, 1))


def _assigned(rows: Rows, centers: Array) -> tuple[Array, Array]:
    """The rows' labels, and the clusters' means."""
    assignment = assign(rows, centers, reused=False)
    return assignment.labels, assignment.sums.means(centers)


def _frame(points: Array) -> Array:
    """The first point, and steps from it of one length at right angles, which span all points."""
    gaps = points[1:] - points[0]
    steps = np.linalg.qr(gaps.T)[0].T * np.abs(gaps).max()
    return np.concatenate([points[:1], np.add(points[0], steps, order="C")])


def _coordinates(rows: Rows, frame: Array) -> Array:
    """By the law of cosines: a matrix product would leave BLAS's threads spinning beside ours."""
    squares = np.square(nearest.distances(rows, frame))
    length = math.dist(*frame[:2]) or 1
    return np.subtract(squares[:, :1], squares[:, 1:]) / (2 * length)


def _deepest(counts: Array) -> Array:
    """How far the emptiest window between the centres falls short of the windows around both."""
    running = np.concatenate([np.zeros_like(counts[..., :1]), counts.cumsum(axis=2)], axis=2)
    found = []
    for width in WINDOWS:
        windows = running[..., width:] - running[..., :-width]
        first, last = MARGIN - width // 2, MARGIN + BINS - width // 2
        ends = windows[..., [first, last], None]
        between = windows[..., None, first + width : last - width + 1]
        errors = np.sqrt(np.maximum(ends[1] + between[1], 0) + 1)
        found.append(((ends[0] - between[0]) / errors).min(axis=1).max(axis=1))
    deepest: Array = np.max(found, axis=0)
    return deepest
