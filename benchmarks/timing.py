"""Times each library in a process of its own, where no other's threads or BLAS can disturb it."""

from __future__ import annotations

import math
import os
import sys
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from functools import lru_cache
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_info

import fastkm
from fastkm._parallel import default_threads

from . import data, peers
from .markdown import heading, line, milliseconds

PAUSE = 0.15  # seconds for the last library's idle threads to stop spinning
MOST_SEEDS = 10
COLUMNS = ["ms", "Relative time", "Distortion", "Relative distortion"]


class Result(NamedTuple):
    seconds: float = math.nan
    distortion: float = math.nan

    def cells(self, ours: Result) -> list[str]:
        """Under COLUMNS."""
        if math.isnan(self.seconds):
            return ["failed", "", "", ""]
        return [
            milliseconds(self.seconds),
            f"{self.seconds / ours.seconds:.2f}x",
            f"{self.distortion:.6g}",
            f"{self.distortion / (ours.distortion or math.nan) - 1:+.2%}",
        ]


def print_setting() -> None:
    print(f"- build {fastkm.kernel_build()}, {default_threads()} threads")


def timed(call: Callable[..., Any], *arguments: Any, **params: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    value = call(*arguments, **params)
    return time.perf_counter() - start, value


def fastest(budget: float, call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """The shortest of as many calls as start within `budget` seconds, and what one returned."""
    deadline = time.perf_counter() + budget
    best, value = timed(call, *arguments)
    while time.perf_counter() < deadline:
        best = min(best, timed(call, *arguments)[0])
    return best, value


def distortion(X: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> float:
    """In float64, from the centres and labels returned: libraries' own figures differ."""
    centers = centers.astype(float)
    parts = (np.square(X[rows] - centers[labels[rows]]).sum() for rows in data.blocks(*X.shape))
    return sum(parts) / len(X)


class Bench:
    """One long-lived worker for each of `names` that is installed, asked one at a time."""

    def __init__(self, names: Iterable[str], budget: float) -> None:
        self.budget = budget
        self.folder = TemporaryDirectory()
        self.workers: dict[str, ProcessPoolExecutor] = {}
        self.path = self.last = None
        self.cases = 0
        print_setting()
        if core := os.environ.get("OPENBLAS_CORETYPE"):
            print(f"- OPENBLAS_CORETYPE holds the peers to {core}")
        for name in names:
            print(f"- {name}: {self._start(name) if peers.installed(name) else 'not installed'}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for worker in self.workers.values():
            worker.shutdown()
        self.folder.cleanup()

    def load(self, X: np.ndarray, k: int) -> None:
        """Make these the rows of the measurements that follow."""
        if self.path:
            self.path.unlink()
        self.cases += 1
        self.path = Path(self.folder.name, f"{self.cases}.npz")
        np.savez(self.path, X=X, start=data.starting_centers(X, k))

    def run(self, name: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Call a module's function in the worker of the library `name`."""
        if name != self.last:
            time.sleep(PAUSE)
        self.last = name
        return self.workers[name].submit(function, *arguments).result()

    def measure(self, name: str, job: str, **params: Any) -> Result:
        """`job` is "fit", "lloyd" or a method of a fitted model. A failure gives NaN."""
        try:
            return self.run(name, _job, name, job, self.path, self.budget, params)
        except Exception as error:
            print(f"{name} failed in {job}: {error!r}", file=sys.stderr)
            if isinstance(error, BrokenExecutor):
                self._start(name)
            return Result()

    def print_fits(self, title: str, entries: dict[str, tuple[str, dict]]) -> dict[str, Result]:
        """Fit each labelled (library, parameters). Relative figures are to the first."""
        heading(title, *COLUMNS)
        results: dict[str, Result] = {}
        for label, (name, params) in entries.items():
            if name in self.workers:
                results[label] = self.measure(name, "fit", **params)
                line(label, *results[label].cells(next(iter(results.values()))))
        return results

    def _start(self, name: str) -> str:
        self.workers[name] = ProcessPoolExecutor(1, get_context("spawn"))
        return self.workers[name].submit(_warm_up, name).result()


def _warm_up(name: str) -> str:
    """Pay for imports and thread pools before any timing; return the version and BLAS kernels."""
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


def _job(name: str, job: str, path: Path, budget: float, params: dict[str, Any]) -> Result:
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
