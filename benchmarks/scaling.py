"""What ten times the rows cost in time and in memory, on simulated groups.

Memory is the peak that a call adds, as tracemalloc sees it: it misses kernel buffers under 1 MB.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from functools import partial

import numpy as np

from fastkm import KMeans

from . import data
from .markdown import heading, line, milliseconds
from .timing import print_setting
from .worker import fastest

ITERATIONS = 10


def peak_bytes(call: Callable[[], object]) -> int:
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in the larger table")
    parser.add_argument("-d", type=int, default=32, help="columns")
    parser.add_argument("-k", type=int, default=64, help="clusters")
    parser.add_argument("--budget", type=float, default=1, help="seconds of repeats a figure")
    options = parser.parse_args()

    X = data.simulated("clustered", options.rows, options.d, 4 * options.k, "float32")
    k, start = options.k, X[: options.k]
    calls = {
        '"auto"': KMeans(k, random_state=0).fit,
        '"fast"': KMeans(k, random_state=0, algorithm="fast").fit,
        f"{ITERATIONS} Lloyd iterations": KMeans(k, init=start, max_iter=ITERATIONS, tol=0).fit,
        "predict": KMeans.from_centers(start).predict,
    }
    print_setting()
    print(f"- {options.d} float32 columns, K={k}")
    heading("Call", "Rows", "ms", "Growth", "Bytes added a row", "Growth")
    for title, call in calls.items():
        before = None
        for n in (len(X) // 10, len(X)):
            job = partial(call, X[:n])
            cost = np.array([fastest(options.budget, job)[0], peak_bytes(job)])
            time, memory = ("", "") if before is None else (f"{x:.1f}x" for x in cost / before)
            line(title, f"{n:,}", milliseconds(cost[0]), time, f"{cost[1] / n:.1f}", memory)
            before = cost


if __name__ == "__main__":
    main()
