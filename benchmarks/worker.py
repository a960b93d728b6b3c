"""What runs in a library's own process. That may be an older Python, without fastkm."""

import math
import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from statistics import fmean, median
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_info

from . import data, peers
from .markdown import milliseconds

MOST_SEEDS = 10


class Result(NamedTuple):
    seconds: float = math.nan
    distortion: float = math.nan

    def cells(self, ours: Self) -> list[str]:
        """Under COLUMNS."""
        if math.isnan(self.seconds):
            return ["failed", "", "", ""]
        return [
            milliseconds(self.seconds),
            f"{self.seconds / ours.seconds:.2f}x",
            f"{self.distortion:.6g}",
            f"{self.distortion / (ours.distortion or math.nan) - 1:+.2%}",
        ]


def timed(call: Callable[..., Any], *arguments: Any, **params: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    value = call(*arguments, **params)
    return time.perf_counter() - start, value


def fastest(budget: float, call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The shortest of as many calls as start within `budget` seconds, and what one returned.

    A first call of under a second is outside the budget, since it may wait for fresh memory.
    """
    best, value = timed(call, *arguments)
    deadline = time.perf_counter() + budget - best * (best > 1)
    while time.perf_counter() < deadline:
        best = min(best, timed(call, *arguments)[0])
    return best, value


def distortion(X: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> float:
    """In float64, from the centres and labels returned: libraries' own figures differ."""
    centers = centers.astype(float)
    parts = (np.square(X[rows] - centers[labels[rows]]).sum() for rows in data.blocks(*X.shape))
    return sum(parts) / len(X)


def warm_up(name: str) -> str:
    """Pay for imports and thread pools before any timing; return the version and BLAS kernels."""
    if not peers.installed(name):
        return ""
    numpys, peer = threadpool_info(), peers.load(name)
    warnings.simplefilter("ignore")
    peer.fit(data.simulated("uniform", 2000, 64, 0, "float32"), 4, 0)
    package = peers.LIBRARIES[name][1].partition(".")[0]
    version = getattr(np if name == "NumPy" else sys.modules[package], "__version__", "")
    if name in ("fastkm", "oneDAL"):
        return f"{version} with kernels of its own".strip()
    pools = [pool for pool in threadpool_info() if pool not in numpys] + numpys
    blas = next((pool for pool in pools if pool["user_api"] == "blas"), {})
    kernel = " ".join(blas.get(key) or "?" for key in ("internal_api", "version", "architecture"))
    return f"{version} on {kernel}"


@lru_cache(maxsize=1)
def _case(path: Path, dtype: type | None) -> tuple[np.ndarray, np.ndarray]:
    """A library that takes only float32 gets it, and is not charged for the conversion."""
    with np.load(path) as arrays:
        return np.asarray(arrays["X"], dtype), np.asarray(arrays["start"], dtype)


def run_job(name: str, job: str, path: Path, budget: float, params: dict[str, Any]) -> Result:
    peer = peers.load(name)
    X, start = _case(path, peer.dtype)
    if job == "fit":  # the seed changes the work, so the shortest time would flatter
        times, distortions = [], []
        while not times or (sum(times) < budget and len(times) < MOST_SEEDS):
            seconds, found = timed(peer.fit, X, len(start), len(times), **params)
            times.append(seconds)
            distortions.append(distortion(X, *found))
        return Result(median(times), fmean(distortions))
    if job == "lloyd":
        seconds, found = fastest(budget, peer.lloyd, X, start, params["iterations"])
        return Result(seconds, distortion(X, *found))
    X = X[: params.get("rows")]
    seconds, value = fastest(budget, getattr(peer.model(start), job), X)
    return Result(seconds, distortion(X, start, value) if job == "predict" else math.nan)


def serve() -> None:
    """Answer pickled calls on standard input, each with its value or its error."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not mix with the answers
    while sys.stdin.buffer.peek(1):
        function, arguments = pickle.load(sys.stdin.buffer)
        try:
            answer = function(*arguments)
        except Exception as error:
            answer = RuntimeError(repr(error))
        pickle.dump(answer, answers)
        answers.flush()
