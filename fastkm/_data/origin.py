"""Where a bad value lies in what the user passed."""

from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

import numpy as np

from .._runtime.types import Array

CHECKED_VALUES = 1 << 20  # looked at in one go, when searching for a bad one

chunk_start = ContextVar("chunk_start", default=0)  # rows before these, in a Dask array


def row_name(row: Any) -> str:
    return f"row {chunk_start.get() + row}"


class Origin(NamedTuple):
    """The place of a block of values."""

    name: str
    columns: Sequence[Any] | None = None
    first_row: int = 0
    csr: Any = None  # the sparse matrix whose stored values the block holds, in one column
    omits: bool = False  # whether values may be missing

    def after(self, rows: int) -> Origin:
        return self._replace(first_row=self.first_row + rows)

    def place(self, row: Any, column: Any) -> str:
        row += self.first_row
        if self.csr is not None:
            row, column = self.csr.indptr.searchsorted(row, "right") - 1, self.csr.indices[row]
        label = int(column) if self.columns is None else self.columns[column]
        return f"{row_name(row)}, column {label!r}"

    def missing(self, row: Any, column: Any) -> ValueError:
        return ValueError(
            f"{self.name} contains NaN in {self.place(row, column)}, a missing value: "
            "drop such rows, or fill them in."
            + ' KMeans(nan_policy="omit") leaves such values out.'
            * (self.name == "X")
        )

    def explain(self, block: Array) -> ValueError:
        """The error for a block that gave a distance or a sum that is not finite."""
        step, largest, where = max(1, CHECKED_VALUES // block.shape[1]), -1.0, ""
        for start in range(0, len(block), step):
            sizes = np.abs(block[start : start + step].astype(np.float64))
            if self.omits:
                sizes[np.isnan(sizes)] = 0
            row, column = np.unravel_index(sizes.argmax(), sizes.shape)
            size, place = sizes[row, column], self.place(start + row, column)
            if np.isnan(size):
                return self.missing(start + row, column)
            if size == np.inf:
                return ValueError(f"{self.name} contains infinity in {place}.")
            if size > largest:
                largest, where = size, place
        return ValueError(
            f"{self.name} has values too large to compute with, up to {largest:.3g} in {where}: "
            "rescale them."
        )
