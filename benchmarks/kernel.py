"""How well the float32 kernel uses the processor: its share of the FMA peak, and on two threads.

It needs Cython and a C++ compiler. FASTKM_BUILD picks another build.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from Cython.Build import cythonize
from setuptools import Distribution, Extension

from fastkm import _kernels, kernel_build
from fastkm._data import as_rows
from fastkm._runtime import cost

from . import data
from .markdown import heading, line
from .timing import print_setting
from .worker import fastest

D, K, SCORED_ROWS = 128, 1024, 32_768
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
    return partial(_kernels.active.label, packed, np.empty(len(X), np.int32))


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


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__).parse_args()
    print_setting()
    report_kernel()
