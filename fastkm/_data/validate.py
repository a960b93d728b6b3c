"""Turns what users pass into arrays that the kernels read, or says what is wrong with it."""

from typing import Any

import numpy as np

from .. import _kernels
from .._runtime.types import Array
from . import convert, frames
from .origin import Origin, row_name
from .vectors import as_vectors

LARGEST_VALUE = 1e150  # squares, and sums of very many, stay finite in float64
LARGEST_SINGLE = (2 - 2**-23) * 2.0**127  # all of float32: rasters mark missing cells with its ends
SMALLEST_SQUARE = 1e-280  # keeps its digits
WEIGHT_RANGE = (1e-100, 1e100)  # of the largest weight
LARGEST_FILE_COPY = 1 << 30  # bytes that a memmap is loaded into without being asked


def is_sparse(X: Any) -> bool:
    return type(X) is not np.ndarray and hasattr(type(X), "tocsr")


def is_dask(X: Any) -> bool:
    """Whether X is a Dask array, without importing Dask."""
    return type(X) is not np.ndarray and hasattr(type(X), "numblocks")


def as_matrix(X: Any, name: str = "X", threads: int = 1, omits: bool = False) -> Array:
    """A 2-D array of a readable type with contiguous rows; `X` itself where it is one.

    NaN and infinity are left for the first pass to meet: see `Origin.explain`.
    """
    if type(X) in (np.ndarray, np.memmap) and X.ndim == 2 and not (omits and X.dtype == object):
        array: Array = X
    elif (vectors := as_vectors(X, name)) is not None:
        return as_matrix(vectors, name, threads, omits)
    elif (frame := frames.as_frame(X)) is not None:
        require_table(frame.shape, name)
        return frames.to_matrix(frame, name, threads, omits)
    else:
        array = _unmasked(X := _with_nan(X) if omits else X, name)
        listed = isinstance(X, list | tuple) and array.dtype == np.float64
        if listed and np.abs(array).max(initial=0) >= convert.WHOLE:
            array = np.array(X, object)  # NumPy may have rounded an integer among the floats
    if array.ndim != 2 or not array.size:
        require_table(array.shape, name)
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    if _kernels.active.lies_readable(array):
        return array
    size = array.size * convert.copy_type(array).itemsize
    if size > LARGEST_FILE_COPY and isinstance(array, np.memmap) and array.offset is not None:
        raise ValueError(
            f"{name} is a file of type {array.dtype.str} with strides {array.strides}, which "
            f"would be loaded whole, into {size / 2**30:.1f} GiB. Store it in C order as native "
            f"floats or bytes, give it to partial_fit in slices, or pass np.asarray({name}) to "
            "load it."
        )
    return convert.readable(array, Origin(name), threads)


def as_dense(centers: Any, name: str) -> Array:
    return as_matrix(centers.toarray() if is_sparse(centers) else centers, name)


def as_centers(
    centers: Any, name: str, dtype: Any = None, part: Array | None = None, copy: bool = True
) -> Array:
    """Finite, contiguous floats: of `part` alone, if all other columns are zero."""
    whole = as_dense(centers, name)
    array = whole if part is None else part
    dtype = dtype or center_type(array)
    largest = LARGEST_VALUE if dtype is np.float64 else LARGEST_SINGLE
    if not _kernels.active.magnitude(array) <= largest:
        raise Origin(name).explain(whole)
    return np.array(array, dtype, order="C", copy=copy or None)


def center_type(array: Array) -> type[np.floating[Any]]:
    return np.float64 if array.itemsize == 8 else np.float32


def as_weights(sample_weight: Any, n: int, whole: bool = True) -> Array | None:
    """Contiguous float64 weights, or None where there are none."""
    if sample_weight is None:
        return None
    weights = _unmasked(sample_weight, "sample_weight")
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, n)
    if weights.shape != (n,):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {n} rows.")
    if weights.dtype.kind not in "fiub":
        convert.require_numbers(weights[:, None], Origin("sample_weight"))
    # Where a long double is a double, only the view changes its name.
    weights = np.require(weights, np.float64, ["C", "A"]).view(np.float64)
    least, most = weights.min(), weights.max()
    if not 0 <= least <= most < np.inf:
        row = np.argmin((weights >= 0) & (weights < np.inf))
        raise ValueError(
            f"sample_weight must be finite and not negative, but is {weights[row]} in "
            f"{row_name(row)}."
        )
    if whole:
        check_heaviest(most)
    return weights


def check_heaviest(most: float) -> None:
    """Refuse a table by its largest weight."""
    if most == 0:
        raise ValueError("sample_weight is zero for every row; at least one must be positive.")
    if not WEIGHT_RANGE[0] <= most <= WEIGHT_RANGE[1]:
        raise ValueError(f"The largest sample_weight, {most}, is outside {WEIGHT_RANGE}: rescale.")


def check_spread(parts: list[Array], weight: float, what: str = "X's rows") -> None:
    """Refuse rows that differ, but by so little that their weighted squared distances underflow."""
    ends: list[Any] = [end for part in parts for end in (part.min(axis=0), part.max(axis=0))]
    spread = np.ptp(np.array(ends, np.float64), axis=0).max()
    if 0 < spread < (SMALLEST_SQUARE / weight) ** 0.5:
        raise ValueError(f"{what} differ by {spread:.3g}, too little to square: rescale them.")


def _is_masked_type(kind: type) -> bool:
    return issubclass(kind, np.ndarray) and hasattr(kind, "mask")


def _with_nan(X: Any) -> Any:
    """Masked entries, None and pandas' NA as NaN."""
    if isinstance(X, list | tuple) and any(map(_is_masked_type, set(map(type, X)))):
        X = np.ma.array(X)
    if np.ma.is_masked(X) and X.ndim == 2:
        values = as_matrix(X.filled(0))
        return np.where(np.ma.getmaskarray(X), center_type(values)(np.nan), values)
    if (array := _unmasked(X, "X")).dtype == object:
        is_null = np.frompyfunc(lambda value: type(value).__name__ in ("NoneType", "NAType"), 1, 1)
        return np.where(is_null(array), np.nan, array)
    return X


def _unmasked(values: Any, name: str) -> Array:
    mask = getattr(values, "_mask", False) if isinstance(values, np.ndarray) else False
    if isinstance(values, list | tuple) and any(map(_is_masked_type, set(map(type, values)))):
        mask = np.ma.getmask(np.ma.array(values))  # np.asarray would drop the rows' masks
    if np.any(mask):
        row, *column = np.argwhere(mask)[0]
        place = ", column ".join([row_name(row), *map(str, column)])
        raise ValueError(f"{name} has a masked entry in {place}.")
    if type(values).__module__ == "torch" and "bfloat16" in str(values.dtype):
        values = values.float()  # NumPy cannot ask a tensor for this type
    try:
        return np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} differ in length: {error}") from None


def require_table(shape: tuple[int, ...], name: str) -> None:
    if len(shape) != 2:
        raise ValueError(
            f"{name} must be a 2-D array of rows, but has shape {shape}. Reshape your data: "
            "use reshape(-1, 1) for one feature, or reshape(1, -1) for one sample."
        )
    if 0 in shape:
        what = "feature" if shape[0] else "sample"
        raise ValueError(
            f"{name} has 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
        )
