"""Rough cycle counts. They size tasks and pick a precision, and never change a label."""

from .. import _kernels
from .types import Array

BYTES, SINGLE, DOUBLE = _kernels.active.PRECISIONS
LOOSENING = 6  # one row's bounds
PYTHON = 15_000  # around one pass
CACHE_BYTES = 1 << 25
GROUP_RATIO = 3  # of scoring a row to fetching it, above which groups beat bounds on rows


scoring, exact = _kernels.active.scoring_cost, _kernels.active.exact_cost
trial, saved_by_bytes = _kernels.active.trial_cost, _kernels.active.saved_by_bytes


def moving(k: int, d: int) -> float:
    """Move the centres, and prepare them for a pass."""
    return 4 * k * d


def lowest_precision(k: int, array: Array, reused: bool, approximate: bool) -> int:
    """The first precision worth trying, for rows that are read once or in many passes."""
    d = array.shape[1]
    saved = saved_by_bytes(k, d, approximate)
    if not reused:
        saved -= _kernels.active.coding_cost(d)
    elif array.nbytes > CACHE_BYTES:
        saved += d * (array.itemsize - 1) / 2  # fetching its codes in its place
    return BYTES if saved > 0 else SINGLE


def is_tiny(n: int, k: int, d: int) -> bool:
    """Whether scoring all rows costs less than the Python around a pass that skips some."""
    return n * scoring(SINGLE, k, d) < PYTHON


def groups_pay(precision: int, n: int, k: int, d: int) -> bool:
    """Whether skipping centres saves more than skipping rows."""
    return scoring(precision, k, d) > max(GROUP_RATIO * scoring(precision, 0, d), 10 * PYTHON / n)


def too_coarse(precision: int, exact_per_row: float, k: float, d: int) -> bool:
    """Whether the close calls cost more than the next precision would."""
    if precision == DOUBLE or exact_per_row < 0.5:  # true ties stay close in any precision
        return False
    return exact_per_row * exact(d) > scoring(precision + 1, k, d) - scoring(precision, k, d)
