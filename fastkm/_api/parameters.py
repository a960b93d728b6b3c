"""An estimator's parameters, checked."""

import math
import sys
from numbers import Integral, Real
from typing import Any

import numpy as np

from .._algorithms.settings import Settings
from .._engine.lloyd import StoppingRule
from .._runtime import parallel

ALGORITHMS = ("auto", "fast", "best", "lloyd", "elkan")
MOST_CLUSTERS = 1 << 24  # kernels carry a centre's number in a float32
MOST_STARTS = 1 << 20


def settings_of(model: Any) -> Settings:
    if isinstance(model.init, str):
        _one_of("init", model.init, ("k-means++", "random"), ", an array or a callable")
    tol: Any = model.tol.item() if isinstance(model.tol, np.generic) else model.tol
    is_number = isinstance(tol, (float, int, Real))
    if not (is_number and 0 <= tol <= sys.float_info.max):
        raise ValueError(f"tol must be a finite number of at least 0, not {_brief(tol)}.")
    automatic = isinstance(model.n_init, str) and model.n_init == "auto"
    return Settings(
        whole("n_clusters", model.n_clusters, most=MOST_CLUSTERS),
        model.init,
        None if automatic else whole("n_init", model.n_init, 1, MOST_STARTS, ' or "auto"'),
        StoppingRule(whole("max_iter", model.max_iter), float(tol)),
        _one_of("algorithm", model.algorithm, ALGORITHMS),
        checked_seed(model.random_state),
        bool(model.verbose) and (model.verbose == 1 or whole("verbose", model.verbose) > 0),
        whole("extra_iter", model.extra_iter, least=0),
        share("trim", model.trim, excluded=1),
    )


def whole(name: str, value: Any, least: int = 1, most: float = math.inf, also: str = "") -> int:
    """`value`, if it is an integer within the limits."""
    if type(value) is int and least <= value <= most:
        return value
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise ValueError(f"{name} must be an integer{also}, not {value!r}.")
    if not least <= int(value) <= most:
        limit = f"at least {least}" if int(value) < least else f"at most {most}"
        raise ValueError(f"{name} must be {limit}, not {_brief(value)}.")
    return int(value)


def share(name: str, value: Any, excluded: int) -> float:
    """`value`, if it is from 0 to 1 but for the `excluded` end."""
    if isinstance(value, (float, Real)) and 0 <= float(value) <= 1 and value != excluded:
        return float(value)
    span = "at least 0 and below 1" if excluded else "above 0 and at most 1"
    raise ValueError(f"{name} must be a number {span}, not {_brief(value)}.")


def thread_count(n_threads: Any) -> int:
    if n_threads is None:
        return parallel.DEFAULT
    return whole("n_threads", n_threads, also=" or None")


def checked_seed(seed: Any) -> Any:
    if seed is None or (type(seed) is int and seed >= 0):  # without importing numpy.random
        return seed
    if isinstance(seed, (np.random.Generator, np.random.RandomState)):
        return seed
    return whole("random_state", seed, least=0, also=", a Generator, a RandomState or None")


def _brief(value: Any) -> str:
    """Python refuses to print the largest integers."""
    huge = isinstance(value, int) and value.bit_length() > 128
    return f"a number of {value.bit_length()} bits" if huge else repr(value)


def _one_of(name: str, value: Any, options: tuple[str, ...], also: str = "") -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(f"{name} must be one of {options}{also}, not {value!r}.")
    return value
