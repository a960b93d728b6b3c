"""How well fastkm uses the processor: share of FMA peak, speed-up on two threads, serial share.

It needs scikit-learn's photographs, Cython and a C++ compiler. FASTKM_BUILD picks another build.
"""

import argparse
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from Cython.Build import cythonize
from setuptools import Distribution, Extension

from fastkm import KMeans, _kernels, kernel_build
from fastkm._data import as_rows
from fastkm._runtime import cost, parallel

from . import data
from .markdown import heading, line, milliseconds
from .timing import print_setting
from .worker import fastest

D, K, SCORED_ROWS = 128, 1024, 32_768
FIT_K, ITERATIONS = 256, 20
ROUNDS = 10  # rival timings alternate, so that a drifting clock rate affects them alike
AVX2 = ["-mavx2", "-mfma", "-mf16c"]
FLOAT_FLAGS = {"avx2": AVX2, "avx512": [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq"]}


def compile_peak_loop() -> Callable[[int], tuple[float, float]]:
    """fma_peak.pyx, on the vectors of the build in use."""
    flags = ["-O3", "-std=c++17", *FLOAT_FLAGS.get(kernel_build().removesuffix("vnni"), [])]
    here = Path(__file__).parent
    extension = Extension(
        "fma_peak",
        [str(here / "fma_peak.pyx")],
        include_dirs=[str(here.parent / "fastkm/_kernels/core")],
        extra_compile_args=flags,
    )
    with TemporaryDirectory() as folder:
        modules = cythonize(extension, build_dir=folder, quiet=True)
        build = Distribution({"ext_modules": modules}).get_command_obj("build_ext")
        build.build_lib = build.build_temp = folder
        build.ensure_finalized()
        build.run()
        with patch.object(sys, "path", [folder]):
            return import_module("fma_peak").spin


def float32_pass(X: np.ndarray, centers: np.ndarray, threads: int) -> Callable[[], object]:
    """A call that labels every row, close calls included, and never on bytes."""
    rows = as_rows(X, None, threads)
    packed = _kernels.active.PackedCenters(rows.kernel, centers, cost.SINGLE)
    task = partial(_kernels.active.label, packed, np.empty(len(X), np.int32))
    return partial(rows.split, task, cost.scoring(cost.SINGLE, *centers.shape))


def report_kernel() -> None:
    X = data.simulated("uniform", SCORED_ROWS, D, 0, "float32")
    centers, spin = data.starting_centers(X, K), partial(compile_peak_loop(), 10_000_000)
    calls = [spin, float32_pass(X, centers, 1), float32_pass(X, centers, 2)]
    times = np.min([[fastest(0.1, call)[0] for call in calls] for _ in range(ROUNDS)], axis=0)
    peak, one, two = np.array([spin()[0], 2 * X.size * K, 2 * X.size * K]) / times / 1e9
    heading(f"float32 scores, d={D}, K={K}", "GFLOP/s", "Relative")
    line("one core's FMA peak", f"{peak:.0f}", "")
    line("one thread", f"{one:.0f}", f"{one / peak:.1%} of peak")
    line("two threads", f"{two:.0f}", f"{two / one:.2f}x one thread")


class SerialClock:
    """Stands in for `parallel.run`, to tell shared work from the rest by threads' CPU time."""

    def __init__(self) -> None:
        self.run = parallel.run
        self.sharing = False
        self.tasks: list[float] = []
        self.serial = 0.0

    def __call__(self, task, arguments, threads):
        if self.sharing or threads == 1 or len(arguments) == 1:  # counted already, or serial
            return self.run(task, arguments, threads)
        self.sharing = True
        self.serial += time.thread_time()
        results = self.run(partial(self._clocked, task), arguments, threads)
        self.serial -= time.thread_time()
        self.sharing = False
        return results

    def _clocked(self, task, *arguments):
        start = time.thread_time()
        result = task(*arguments)
        self.tasks.append(time.thread_time() - start)
        return result

    def share(self, call: Callable[[], object]) -> float:
        """Time outside shared tasks, over the summed time in them."""
        with patch.object(parallel, "run", self):
            self.serial -= time.thread_time()
            call()
            self.serial += time.thread_time()
        return self.serial / sum(self.tasks) if self.tasks else np.inf


def report_fit(title: str, X: np.ndarray, **params) -> None:
    fits = [partial(KMeans(FIT_K, random_state=0, n_threads=n, **params).fit, X) for n in (1, 2)]
    one, two = np.min([[fastest(0, fit)[0] for fit in fits] for _ in range(3)], axis=0)
    share = np.median([SerialClock().share(fits[1]) for _ in range(5)])
    line(title, milliseconds(one), milliseconds(two), f"{one / two:.2f}x", f"{share:.2%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000, help="in the fits")
    options = parser.parse_args()

    print_setting()
    report_kernel()
    tables = {
        "photograph patches": partial(data.patches, options.rows, 8, D // 8, channels=1),
        "simulated groups": partial(data.simulated, "clustered", options.rows, D, 1024, "float32"),
    }
    title = f"{options.rows:,} x {D}, K={FIT_K}"
    heading(title, "One thread, ms", "Two threads, ms", "Speed-up", "Serial share")
    for name, load in tables.items():
        X = load()
        report_fit(f"{name}: default fit", X)
        lloyd = {"init": data.starting_centers(X, FIT_K), "max_iter": ITERATIONS, "tol": 0}
        report_fit(f"{name}: up to {ITERATIONS} Lloyd iterations", X, **lloyd)


if __name__ == "__main__":
    main()
