"""Data frames, through narwhals: their column names, and their values as one array."""

from collections import Counter
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np
lazy import narwhals
lazy from narwhals import DataFrame, Series

from .._runtime.types import Array
from . import convert
from .origin import Origin
from .vectors import holds_vectors, is_vector_frame

COMPACT = {"Float32": "f", "Float16": "e", "UInt8": "B", "Int8": "b", "Boolean": "B"}
# Some columns must be converted before they are copied. A larger piece makes fewer calls to the
# frame's library, and holds more of those values at once.
PIECE_ROWS, PIECE_COLUMNS = 1 << 17, 32


def as_frame(X: Any) -> DataFrame[Any] | None:
    """X as a narwhals data frame, or None where it is something else."""
    if type(X) is np.ndarray or not hasattr(type(X), "columns") or is_vector_frame(X):
        return None
    try:
        frame = narwhals.from_native(X, pass_through=True)
    except narwhals.exceptions.DuplicateError:
        ((name, _),) = Counter(getattr(X, "column_names", X.columns)).most_common(1)
        raise ValueError(f"X has several columns named {name!r}: rename them.") from None
    if isinstance(frame, narwhals.DataFrame):
        return frame
    if isinstance(frame, narwhals.LazyFrame):
        raise TypeError(
            f"A {type(X).__name__} is lazy: collect its rows, or convert it to an array."
        )
    if hasattr(X, "__arrow_c_stream__"):  # such as a record batch
        return narwhals.from_arrow(X, backend="pyarrow")
    return None


def column_names(X: Any) -> Array | None:
    """The names of a frame's columns, if they are strings."""
    if (frame := as_frame(X)) is None:
        return None
    names = frame.columns
    strings = sum(isinstance(name, str) for name in names)
    if 0 < strings < len(names):
        raise TypeError(
            "Feature names are only supported if all input features have string names, but X has "
            f"{sorted({type(name).__name__ for name in names})}. Use X.columns.astype(str)."
        )
    return np.array(names, object) if strings else None


def row_index(X: Any) -> Any:
    """The index of a pandas frame or series, which cannot be changed in place; otherwise None."""
    return X.index if type(X) is not np.ndarray and hasattr(type(X), "iloc") else None


def index_digest(index: Any) -> Array:
    """Two hashes of a pandas index, or such a pair itself: of its set, and of its order."""
    if isinstance(index, np.ndarray):
        return index
    hashes = import_module("pandas").util.hash_pandas_object(index, index=False).to_numpy()
    return np.array([hashes.sum(), hashes @ np.arange(len(hashes), dtype=np.uint64)])


def check_init_names(init: Any, X: Any) -> None:
    """Refuse first centres in a frame whose columns are not those of the frame X."""
    if type(X) is np.ndarray or (given := column_names(init)) is None:
        return
    if (names := column_names(X)) is not None and not np.array_equal(given, names):
        raise ValueError(f"init has the columns {given}, but X has {names}.")


def to_matrix(frame: DataFrame[Any], name: str, threads: int, omits: bool = False) -> Array:
    """The values, finite and readable by the kernels, in at most one copy."""
    if (block := _only_block(frame)) is None:
        return _interleave(frame, name, threads, omits)
    origin = Origin(name, frame.columns, omits=omits)
    return convert.readable(block, origin, threads, _require_finite)


def _only_block(frame: DataFrame[Any]) -> Array | None:
    """The array that a pandas frame is a view of, if there is one. It saves a call per column."""
    if not frame.implementation.is_pandas():
        return None
    native = frame.to_native()
    head = native.iloc[:1]
    first, second = head.to_numpy(), head.to_numpy()
    if first.dtype.kind not in "fiub" or not np.may_share_memory(first, second):
        return None
    block: Array = native.to_numpy()
    return block if block.dtype == first.dtype else None


def _interleave(frame: DataFrame[Any], name: str, threads: int, omits: bool) -> Array:
    columns = list(frame.iter_columns())
    types = {_type_of(column, name) for column in columns}
    if omits and any(column.null_count() for column in columns):
        types.add("f")
    array = np.empty(frame.shape, "d" if "d" in types else "f" if len(types) > 1 else types.pop())
    for left in range(0, len(columns), PIECE_COLUMNS):
        group = columns[left : left + PIECE_COLUMNS]
        for top in range(0, len(array), PIECE_ROWS):
            piece = array[top : top + PIECE_ROWS, left : left + PIECE_COLUMNS]
            cut = group if len(piece) == len(array) else (c[top : top + PIECE_ROWS] for c in group)
            values = [
                _values(column, Origin(name, [column.name], top, omits=omits)) for column in cut
            ]
            origin = Origin(name, [column.name for column in group], top, omits=omits)
            convert.by_tiles(partial(_transpose, values, piece, origin), piece.shape, threads)
    return array


def _transpose(columns: list[Array], out: Array, origin: Origin, part: slice) -> None:
    tile = np.array([column[part] for column in columns], out.dtype).T
    _require_finite(tile, origin.after(part.start))
    out[part] = tile


def _type_of(column: Series[Any], name: str) -> str:
    """The narrowest readable type for a column. Objects are judged later, one by one."""
    dtype = column.dtype
    kind = type(dtype).__name__
    if not dtype.is_numeric() and holds_vectors(column.to_native()):
        raise ValueError(
            f"{name} holds vectors in column {column.name!r}, beside other columns: pass that "
            "column alone, or drop it."
        )
    if dtype.is_numeric() or kind in ("Boolean", "Object", "Unknown"):
        return COMPACT.get(kind, "d")
    if column.null_count() == len(column):  # pandas takes None alone for text
        return "f"
    what = {"String": "text", "Categorical": "categories", "Enum": "categories"}.get(kind, kind)
    raise _not_numbers(column, name, "dates or times" if dtype.is_temporal() else what)


def _values(column: Series[Any], origin: Origin) -> Array:
    dtype = column.dtype
    if not dtype.is_float() and column.null_count():  # a missing float reads as NaN
        missing = column.is_null().to_numpy()
        if not origin.omits:
            raise origin.missing(missing.argmax(), 0)
        values = np.full(len(column), np.nan)
        if not missing.all():
            values[~missing] = _values(column.drop_nulls(), origin)
        return values
    if dtype in (narwhals.Decimal, narwhals.Int128, narwhals.UInt128):  # NumPy has no such types
        values = column.cast(narwhals.Float64).to_numpy()
        if np.abs(values).max() >= convert.WHOLE:
            values = np.array(column.to_list(), object)
    else:
        values = column.to_numpy()
    if values.dtype.kind not in "fiubO":
        raise _not_numbers(column, origin.name, values.dtype.name)
    convert.require_numbers(values[:, None], origin)
    convert.require_exact(values[:, None], origin)
    return values


def _require_finite(array: Array, origin: Origin) -> None:
    """Checked at once, unlike in arrays, while the columns have names."""
    if array.dtype.kind == "f" and (
        np.isinf(array).any() if origin.omits else not np.isfinite(array).all()
    ):
        raise origin.explain(array)


def _not_numbers(column: Series[Any], name: str, what: str) -> ValueError:
    return ValueError(
        f"{name} holds {what} in column {column.name!r}: drop it, or encode it as real numbers."
    )
