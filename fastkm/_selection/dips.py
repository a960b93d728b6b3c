"""Whether the density of rows dips between neighbouring centres.

k-means cuts any cloud into pieces, and the curve of a cloud can bend too. What tells clusters from
pieces is a dip. Rows are counted along a tube through two centres, whatever their labels: a
log-concave density has one peak along any such tube, so a dip is either chance or structure.
"""

import numpy as np

from .._runtime.types import Array
from .dip_rows import DipRows

BINS = 10  # between two centres; more finds narrower dips, with fewer rows in each bin
MARGIN = 3  # bins behind each centre
WINDOWS = (2, 4)  # widths compared, in bins; each one more finds more dips, and more by chance
TUBE = 1.0  # standard deviations above the mean squared distance from the line; wider blurs
TABLE_CELLS = 1 << 17  # rows times pairs handled at once, to stay in cache


def depths(rows: DipRows, centers: Array, labels: Array) -> Array:
    """The depth, in standard errors, of the dip on each link of the centres' spanning tree."""
    origin = centers.mean(axis=0, dtype=np.float64)
    scale = float(np.abs(centers - origin).max()) or 1.0
    points, centers = (rows.points - origin) / scale, (centers - origin) / scale
    links = spanning_tree(centers)
    # With many columns, a line fitted to some rows parts those rows by chance. So each half of
    # the rows is counted along lines that the other half drew.
    halves = slice(len(points) // 2), slice(len(points) // 2, None)
    counts = np.zeros((2, len(links), BINS + 2 * MARGIN))
    for own, other in (halves, halves[::-1]):
        guides = _means(points[other], rows.weights[other], labels[other], centers)
        held, anchors = points[own], centers
        if len(guides) <= points.shape[1]:  # columns that part no centres would widen the tube
            basis = np.linalg.qr((guides[1:] - guides[0]).T)[0]
            held, guides, anchors = held @ basis, guides @ basis, centers @ basis
        anchors = _means(held, rows.weights[own], labels[own], anchors)
        step = max(1, TABLE_CELLS // len(held))
        for start in range(0, len(links), step):
            part = slice(start, start + step)
            counts[:, part] += _histograms(
                held, rows.weights[own], labels[own], guides, anchors, links[part]
            )
    return _deepest(counts)


def spanning_tree(centers: Array) -> Array:
    """The pairs of centres on the shortest tree through all of them (Prim's algorithm)."""
    norms = np.einsum("ij,ij->i", centers, centers)
    reach, source = np.full(len(centers), np.inf), np.zeros(len(centers), np.intp)
    links, newest = np.empty((len(centers) - 1, 2), np.intp), 0
    for link in links:
        own, norms[newest], reach[newest] = norms[newest], np.inf, np.inf
        squares = norms + own - 2 * (centers @ centers[newest])
        source[squares < reach] = newest
        np.minimum(reach, squares, out=reach)
        newest = int(reach.argmin())
        link[:] = source[newest], newest
    return links


def _means(points: Array, weights: Array, labels: Array, fallback: Array) -> Array:
    k, d = fallback.shape
    cells = (labels[:, None] * np.intp(d) + np.arange(d)).ravel()
    sums = np.bincount(cells, (points * weights[:, None]).ravel(), k * d).reshape(k, d)
    totals = np.bincount(labels, weights, k)[:, None]
    means: Array = np.divide(sums, totals, out=fallback.copy(), where=totals > 0)
    return means


def _histograms(
    points: Array, weights: Array, labels: Array, guides: Array, anchors: Array, links: Array
) -> Array:
    """Sums of weights, and of their squares, in bins along each link's tube."""
    a, b = links.T
    axes = guides[b] - guides[a]
    axes /= np.maximum(np.linalg.norm(axes, axis=1, keepdims=True), 1e-100)
    middles = (anchors[a] + anchors[b]) / 2
    lengths = np.maximum(np.abs(((anchors[b] - anchors[a]) * axes).sum(axis=1)), 1e-100)
    along = axes @ points.T
    along -= (middles * axes).sum(axis=1)[:, None]
    width = BINS + 2 * MARGIN
    near = np.flatnonzero(np.abs(along) < (lengths * (width / 2 / BINS))[:, None])
    link, row = np.divmod(near, len(points))
    along = along.take(near)
    norms = np.einsum("ij,ij->i", points, points)
    across = norms[row] - 2 * (middles @ points.T).take(near) - along**2
    across += np.einsum("ij,ij->i", middles, middles)[link]

    label = labels[row]
    members = np.flatnonzero((label == a[link]) | (label == b[link]))
    of, squares, w = link[members], across[members], weights[row[members]]
    total, first, second = (np.bincount(of, w * squares**p, len(links)) for p in range(3))
    mean, mean_square = np.array([first, second]) / np.maximum(total, 1e-100)
    limits = mean + TUBE * np.sqrt(np.maximum(mean_square - mean**2, 0)) + 1e-9 * lengths**2

    inside = np.flatnonzero(across <= limits[link])
    link, w = link[inside], weights[row[inside]]
    bins = (along[inside] * BINS / lengths[link] + width / 2).astype(np.intp)
    cells = link * width + np.minimum(bins, width - 1)
    sums = [np.bincount(cells, w**p, len(links) * width) for p in (1, 2)]
    return np.reshape(sums, (2, len(links), width))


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
