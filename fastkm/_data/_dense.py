"""Rows held in one array, in memory or mapped from a file."""

import copy
from collections.abc import Callable
from functools import partial

import numpy as np

from .. import _kernels, _parallel
from .._types import Array
from . import _cost, _validate
from ._rows import Rows
lazy from .._kernels._baseline import Codes, Screen

# Below these, trying a precision costs more than a poor one does.
FEWEST_PROBED_ROWS = 1024
FEWEST_PROBED_PRODUCTS = 1 << 22  # of rows, columns and centres, which allow half as many rows


class DenseRows(Rows):
    """`array` comes from `as_matrix`, so the kernels read it as it lies."""

    array: Array
    _codes: Codes | None = None

    def like(self, array: Array, weights: Array | None = None) -> Rows:
        other = DenseRows(array, weights, self.threads, self.unit)
        other.rough = self.rough
        return other

    def roughly(self) -> Rows:
        other = copy.copy(self)
        other.rough = True
        return other

    def read_only(self) -> Array:
        view = self.array.view()
        view.flags.writeable = False
        return view

    def codes(self, precision: int) -> Codes | None:
        if precision == _cost.BYTES and self._codes is None and not self.on_disk:
            codes = _kernels.active.Codes(self.kernel)
            self.split(codes.fill, _cost.exact(self.d))
            self._codes = codes
        return self._codes

    def probe(self, centers: Array, reused: bool) -> Screen:
        """The lowest precision that settles most of a few rows."""
        k, kernels = len(centers), _kernels.active
        if self._is_brief(k):
            return kernels.Screen(self.kernel, centers, _cost.SINGLE)
        lowest = _cost.lowest_precision(k, self.array, reused and not self.on_disk, self.rough)
        screen = kernels.Screen(self.kernel, centers, lowest, None, self.rough)
        while _cost.too_coarse(screen.precision, kernels.probe(screen), k, self.d):
            screen = kernels.Screen(self.kernel, centers, screen.precision + 1)
        return screen

    def precision_for(self, k: int) -> int:
        """Judged with rows in the centres' place."""
        if self._is_brief(k):
            return _cost.SINGLE
        return self.probe(self.take(np.arange(k) * self.n // k), reused=True).precision

    def _is_brief(self, k: int) -> bool:
        heavy = self.n * self.d * k >= FEWEST_PROBED_PRODUCTS
        return self.n * (1 + heavy) < FEWEST_PROBED_ROWS

    def _source(self) -> Array:
        self.width, self.on_disk = self.d, isinstance(self.array, np.memmap)
        return self.array

    def gather(self, indices: Array) -> Array:
        array = np.empty((len(indices), self.d), self.array.dtype)
        gather = partial(self.kernel.gather, indices, array)
        _parallel.split(gather, len(indices), len(indices) * 2 * _cost.exact(self.d), self.threads)
        return array

    def _extremes(self) -> Array:
        return self.array

    def _explain(self) -> ValueError:
        return _validate.explain_not_finite(self.array)

    def _measurer(self, centers: Array, out: Array) -> Callable[[int, int], None]:
        return _kernels.active.Ruler(self.kernel, centers, out).measure
