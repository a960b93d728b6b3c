"""Rows held in one array, in memory or mapped from a file."""

import copy

import numpy as np

from .. import _kernels
from .._runtime import cost
from .._runtime.types import Array
from .origin import Origin
from .rows import Rows
lazy from .._kernels.targets.baseline import Codes


class DenseRows(Rows):
    """`array` comes from `as_matrix`, so the kernels read it as it lies."""

    array: Array

    def like(self, array: Array, weights: Array | None = None) -> Rows:
        other = DenseRows(array, weights, self.threads, self.spherical)
        other.approximate = self.approximate
        return other

    def approximated(self) -> Rows:
        other = copy.copy(self)
        other.approximate = True
        return other

    def read_only(self) -> Array:
        view = self.array.view()
        view.flags.writeable = False
        return view

    def codes(self, precision: int) -> Codes | None:
        if precision == cost.BYTES and not (self._codes or self.on_disk):
            self._codes.append(_kernels.active.Codes(self.kernel))
        return self._codes[0] if self._codes else None

    def _source(self) -> Array:
        self.width, self.on_disk = self.d, isinstance(self.array, np.memmap)
        self._codes: list[Codes] = []  # a list, so that copies share what any of them makes
        return self.array

    def gather(self, indices: Array) -> Array:
        array = np.empty((len(indices), self.d), self.array.dtype)
        _kernels.active.Gathered(self.kernel, indices, array)
        return array

    def extremes(self) -> Array:
        return self.array

    def explain(self) -> ValueError:
        return Origin("X").explain(self.array)
