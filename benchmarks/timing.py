"""Times each library in a process of its own, where no other's threads or BLAS can disturb it."""

import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np

import fastkm
from fastkm._runtime.threads import default_threads

from . import data, peers
from .markdown import heading, line
from .worker import Result, run_job, warm_up

PAUSE = 0.15  # seconds for the last library's idle threads to stop spinning
COLUMNS = ["ms", "Relative time", "Distortion", "Relative distortion"]


def print_setting() -> None:
    print(f"- build {fastkm.kernel_build()}, {default_threads()} threads")


class OtherPython(Executor):
    """A worker under the interpreter that FASTKM_PEER_PYTHON names, for peers that need it."""

    def __init__(self, executable: str) -> None:
        command = [executable, "-c", "from benchmarks.worker import serve; serve()"]
        self.process = Popen(command, stdin=PIPE, stdout=PIPE, cwd=Path(__file__).parents[1])

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future:
        try:
            pickle.dump((function, arguments), self.process.stdin)
            self.process.stdin.flush()
            answer = pickle.load(self.process.stdout)
        except EOFError, BrokenPipeError:
            answer = BrokenExecutor("The worker has ended.")
        future = Future()
        (future.set_exception if isinstance(answer, Exception) else future.set_result)(answer)
        return future

    def shutdown(self, *_: object, **__: object) -> None:
        self.process.communicate()


class Bench:
    """One long-lived worker for each of `names` that is installed, asked one at a time."""

    def __init__(self, names: Iterable[str], budget: float) -> None:
        self.budget = budget
        self.folder = TemporaryDirectory()
        self.workers: dict[str, Executor] = {}
        self.path = self.last = None
        self.cases = 0
        print_setting()
        if core := os.environ.get("OPENBLAS_CORETYPE"):
            print(f"- OPENBLAS_CORETYPE holds the peers to {core}")
        for name in names:
            print(f"- {name}: {self._start(name) or 'not installed'}")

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
            return self.run(name, run_job, name, job, self.path, self.budget, params)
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
        """Return the library's version, or nothing where neither Python has it."""
        if peers.installed(name):
            worker = ProcessPoolExecutor(1, get_context("spawn"))
        elif other := os.environ.get("FASTKM_PEER_PYTHON"):
            worker = OtherPython(other)
        else:
            return ""
        if version := worker.submit(warm_up, name).result():
            self.workers[name] = worker
        else:
            worker.shutdown()
        return version
