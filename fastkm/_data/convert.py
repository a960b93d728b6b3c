"""Copies values into a type and layout that the kernels read, keeping every integer digit."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import _kernels
from .._runtime import parallel
from .._runtime.types import Array
from .origin import Origin

READABLE = "dfeBb"  # float64, float32, float16, uint8, int8
WHOLE = 2**53  # float64 holds every integer up to here
TILE_VALUES = 1 << 17  # copied in one go: fewer stay in cache, more hold the GIL less often
COPY_CYCLES = 3  # a value


def readable(
    array: Array, origin: Origin, threads: int, check: Callable[[Array, Origin], None] | None = None
) -> Array:
    """`array` where the kernels can read it as it lies, and otherwise a checked copy.

    `check` sees each tile of the result, while it is in cache.
    """
    if array.dtype.kind == "b":
        array = array.view(np.uint8)
    if _kernels.active.lies_readable(array):
        if check:
            by_tiles(
                lambda part: check(array[part], origin.after(part.start)), array.shape, threads
            )
        return array
    require_numbers(array, origin)
    copy = np.empty(array.shape, copy_type(array))

    def fill(part: slice) -> None:
        require_exact(array[part], origin.after(part.start))
        with np.errstate(over="ignore"):  # the first pass reports it
            copy[part] = array[part]
        if check:
            check(copy[part], origin.after(part.start))

    by_tiles(fill, array.shape, threads)
    return copy


def copy_type(array: Array) -> np.dtype[Any]:
    if is_small_float(array.dtype):
        return np.dtype(np.float32)
    return np.dtype(array.dtype.char if array.dtype.char in READABLE else np.float64)


def is_small_float(dtype: np.dtype[Any]) -> bool:
    """Whether it is a type from ml_dtypes, such as bfloat16, whose values float32 holds."""
    return dtype.isbuiltin == 2 and np.can_cast(dtype, np.float32)


def by_tiles(task: Callable[[slice], None], shape: tuple[int, ...], threads: int) -> None:
    """Run `task` on runs of rows that fit in cache."""
    n, d = shape
    step = max(256, TILE_VALUES // d)

    def run(start: int, stop: int) -> None:
        for first in range(start, stop, step):
            task(slice(first, min(first + step, stop)))

    parallel.split(run, n, COPY_CYCLES * n * d, threads)


def require_numbers(array: Array, origin: Origin) -> None:
    """Refuse a 2-D array unless every entry is a real number."""
    kind, name = array.dtype.kind, origin.name
    if kind == "c":
        raise ValueError(f"Complex data not supported: {name} has type {array.dtype}.")
    if kind == "O":
        for place, value in np.ndenumerate(array):
            if type(value) is not float:
                _require_number(value, origin, place)
    elif kind not in "fiub" and not is_small_float(array.dtype):
        what = "text" if kind in "UST" else "dates or times" if kind in "mM" else "records"
        raise ValueError(f"{name} holds {what} (type {array.dtype}), not numbers.")


def require_exact(array: Array, origin: Origin) -> None:
    """Refuse a 2-D array of 64-bit integers if float64 would round one."""
    if array.dtype.kind not in "iu" or array.itemsize < 8:
        return
    if array.min() >= -WHOLE and array.max() <= WHOLE:
        return
    # The largest integers round up to a float that does not convert back.
    floats = np.minimum(array.astype(np.float64), math.nextafter(np.iinfo(array.dtype).max, 0))
    if len(rounded := np.argwhere(floats.astype(array.dtype) != array)):
        row, column = rounded[0]
        raise _would_round(array[row, column], origin, (int(row), int(column)))


def _require_number(value: Any, origin: Origin, place: tuple[int, ...]) -> None:
    impostor = isinstance(value, complex | np.complex64) or np.iterable(value)
    if impostor or not hasattr(value, "__float__"):
        raise TypeError(
            f"{origin.name} has {value!r} in {origin.place(*place)}; the argument must be "
            "free of strings and hold only numbers."
        )
    try:
        nearest = float(value)
    except OverflowError:
        raise ValueError(
            f"{origin.name} has a value too large in {origin.place(*place)}."
        ) from None
    if WHOLE <= abs(nearest) < math.inf and value == int(value) != nearest:
        raise _would_round(value, origin, place)


def _would_round(value: Any, origin: Origin, place: tuple[int, ...]) -> ValueError:
    return ValueError(
        f"{origin.name} has the integer {value} in {origin.place(*place)}, which float64 would "
        "round. Subtract an offset from the column, such as its minimum, or convert it to float "
        "to accept the rounding."
    )
