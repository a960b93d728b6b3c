"""Which cluster each row of a table belongs to, if the table may be in other units or order."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from .._data import as_rows, is_dask
from .._data.convert import TILE_VALUES
from .._data.frames import as_frame, index_digest, row_index
from .._data.validate import as_centers, as_matrix, is_sparse
from .._engine import nearest
from .._engine.packing import admit
from .._runtime.types import Array

SAME = 1e-4  # share of the inertia or of the rows that rounding in a change of units may move


def labels_of(model: Any, X: Any, n: int, threads: int) -> Array:
    """The labels of the n rows of X. A model that was not fitted as a whole can only predict."""
    if hasattr(model, "_stream") or not hasattr(model, "cluster_sizes_"):
        predicted: Array = model.predict(X)
        return predicted
    if (fitted := model.cluster_sizes_.sum()) != n:
        raise ValueError(
            f"X has {n} rows, but the model was fitted on {fitted}: summary needs the training "
            "rows. For others, use KMeans.from_centers(model.cluster_centers_).summary(X)."
        )
    stored = getattr(model, "labels_", None)
    stored = np.asarray(stored) if is_dask(stored) else stored
    found, is_sure = _by_values(model, X, threads)
    if found is not None and (stored is None or np.count_nonzero(found != stored) > SAME * n):
        if is_sure or stored is None:
            return found
        raise _reordered("values show")
    if stored is None:
        raise ValueError(
            "This model was stored without labels, so summary needs the rows that it was fitted "
            "on. For other units, first fit KMeans(k, init=model.cluster_centers_) on those rows."
        )
    if found is None and (index := row_index(X)) is not None and hasattr(model, "_row_index"):
        same_rows, same_order = index_digest(index) == index_digest(model._row_index)
        if same_rows and not same_order:
            raise _reordered("index shows")
    return np.asarray(stored)


def parts(n: int, width: int) -> Iterator[slice]:
    """Runs of rows that are quick to work on, so that Ctrl-C is seen between them."""
    step = max(TILE_VALUES // max(width, 1), 1)
    return (slice(start, start + step) for start in range(0, n, step))


def _reordered(evidence: str) -> ValueError:
    return ValueError(
        f"X's {evidence} that it has the training rows in another order. Put them in the order "
        "of the fit, as X.loc[training.index] does for a pandas frame."
    )


def _by_values(model: Any, X: Any, threads: int) -> tuple[Array | None, bool]:
    """X's labels, if it is the training table in any order: as it was, or before a usual scaling.

    The clusters' sizes tell, and the inertia makes it sure, unless the fit had weights.
    """
    with suppress(ValueError, TypeError), np.errstate(all="ignore"):  # it has gaps, or text
        centers = as_centers(model.cluster_centers_, "cluster_centers_")
        table, sizes = _training_columns(model, X), model.cluster_sizes_
        if table.shape[1] != centers.shape[1] or len(sizes) != len(centers):
            return None, False
        for scaling in _scalings(table):
            labels, inertia = _assign(model, table, centers, scaling, threads)
            moved = np.abs(np.bincount(labels, minlength=len(sizes)) - sizes).sum() / 2
            if moved <= SAME * len(labels):
                if abs(inertia - model.inertia_) <= SAME * model.inertia_:
                    return labels, True
                if model.metric != "cosine" and not np.allclose(model._cluster_weights, sizes):
                    return labels, False
    return None, False


def _training_columns(model: Any, X: Any) -> Any:
    if is_sparse(X):
        return X
    if (frame := as_frame(X)) is not None:
        names = list(getattr(model, "feature_names_in_", ()))
        if not names or not set(names) <= set(frame.columns):
            names = [name for name, dtype in frame.schema.items() if dtype.is_numeric()]
        if len(names) != model.n_features_in_:
            names = frame.columns
        X = frame[:, [frame.columns.index(name) for name in names]].to_native()
    return as_matrix(X, omits=model.nan_policy == "omit")


def _scalings(table: Any) -> Iterator[tuple[Array, Array] | None]:
    """None, then the shift and scale of standard scores by either convention, and of ranges."""
    yield None
    if is_sparse(table):
        return
    n, d = table.shape
    known = sum((table[part] == table[part]).sum(axis=0) for part in parts(n, d))
    mean: Any = sum(np.nansum(table[part], axis=0, dtype=float) for part in parts(n, d)) / known
    least, most, squares = np.inf, -np.inf, 0
    for part in parts(n, d):
        gaps = np.nan_to_num(table[part].astype(float) - mean)
        least, most = np.minimum(least, gaps.min(axis=0)), np.maximum(most, gaps.max(axis=0))
        squares += np.einsum("ij,ij->j", gaps, gaps)
    for count in known, known - 1:
        yield mean, np.where(most > least, np.sqrt(squares / count), 1)
    yield mean + least, np.where(most > least, most - least, 1)


def _assign(
    model: Any, table: Any, centers: Array, scaling: tuple[Array, Array] | None, threads: int
) -> tuple[Array, float]:
    pieces: Any = [table]
    if scaling:
        pieces = ((table[part] - scaling[0]) / scaling[1] for part in parts(*table.shape))
    labels, inertia = [], 0.0
    for piece in pieces:
        with as_rows(piece, None, threads, model.metric, model.nan_policy) as whole:
            rows = whole.narrowed(centers)
            own = admit(rows, rows.narrow(centers))
            labels.append(nearest.labels(rows, own))
            inertia += nearest.inertia(rows, own)
    return np.concatenate(labels), inertia
