"""What bytes cost beside their float32 copy, and data frames beside their array.

Both of a pair hold the same values, so they take the same steps. They are timed in turns, and the
shortest time counts. Memory is the peak that a call adds, by tracemalloc, which does not see what
Polars and Arrow allocate themselves.
"""

import argparse
import tracemalloc
from collections.abc import Callable, Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from fastkm import KMeans

from . import data
from .markdown import heading, line, milliseconds
from .timing import print_setting
from .worker import timed

FRAMES = {"pandas": "DataFrame", "polars": "DataFrame", "pyarrow": "table"}


def in_turns(call: Callable[[Any], Any], tables: list[Any], budget: float) -> np.ndarray:
    """The shortest time of `call` on each table."""
    rounds = []
    while len(rounds) < 3 or np.sum(rounds) < budget:
        rounds.append([timed(call, table)[0] for table in tables])
    return np.min(rounds, axis=0)


def peak(call: Callable[[Any], Any], table: Any) -> int:
    tracemalloc.start()
    call(table)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def compare_bytes(title: str, X: np.ndarray, k: int, budget: float) -> None:
    calls = {
        "fit": KMeans(k, random_state=0).fit,
        "20 iterations": KMeans(k, init=data.starting_centers(X, k), max_iter=20, tol=0).fit,
        "predict": KMeans(k, algorithm="fast", random_state=0).fit(X).predict,
    }
    tables, title = [X, X.astype(np.float32)], f"{title}: {len(X):,} x {X.shape[1]}, K={k}"
    for name, call in calls.items():
        times = in_turns(call, tables, budget)
        line(title, name, *map(milliseconds, times), f"{times[0] / times[1]:.2f}")
        title = ""


def frames(X: np.ndarray) -> Iterator[tuple[str, Any]]:
    columns = {f"x{j}": column.copy() for j, column in enumerate(X.T)}
    for library in filter(find_spec, FRAMES):
        frame = getattr(import_module(library), FRAMES[library])(columns)
        yield library, frame
        if library == "pandas":
            yield "pandas, nullable", frame.convert_dtypes()


def compare_frames(X: np.ndarray, k: int, budget: float) -> None:
    fit = KMeans(k, init=data.starting_centers(X, k), max_iter=1).fit
    title = f"{len(X):,} x {X.shape[1]} {X.dtype}"
    heading(title, "Added ms", "ms of `np.array(X, order='C')`", "Added memory, in copies")
    by_columns = np.asfortranarray(X)
    for name, frame in frames(X):
        jobs = [lambda: fit(X), lambda frame=frame: fit(frame), by_columns.copy]
        plain, framed, copy = in_turns(lambda job: job(), jobs, budget)
        copies = (peak(fit, frame) - peak(fit, X)) / X.nbytes
        line(name, milliseconds(framed - plain), milliseconds(copy), f"{copies:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--npy", type=Path, metavar="FILE", help="your own uint8 table as well")
    parser.add_argument("-k", type=int, default=64, help="clusters")
    parser.add_argument("--budget", type=float, default=2, help="seconds for each line")
    options = parser.parse_args()

    images = {
        "Pixels of photographs": data.patches(500_000, 1, 1).astype(np.uint8),
        "28 x 28 patches": data.patches(60_000, 28, 28, channels=1).astype(np.uint8),
    }
    if options.npy:
        own = images[options.npy.name] = np.load(options.npy)
        if own.dtype != np.uint8 or own.ndim != 2:
            parser.error(f"--npy needs a 2-D uint8 table, not {own.dtype} of shape {own.shape}")
    print_setting()
    heading("Data", "Call", "uint8 ms", "float32 ms", "Ratio")
    for title, X in images.items():
        compare_bytes(title, X, options.k, options.budget)
    compare_frames(data.simulated("clustered", 1_000_000, 16, 8, "float64"), 8, options.budget)


if __name__ == "__main__":
    main()
