"""Data that anyone can get: what ships with scikit-learn, and seeded simulations."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

KINDS = ["clustered", "uniform", "badly scaled"]
BLOCK_VALUES = 1 << 18  # small enough that temporaries stay in cache, and out of peak memory


def blocks(n: int, width: int) -> Iterator[slice]:
    step = max(BLOCK_VALUES // width, 256)
    return (slice(start, start + step) for start in range(0, n, step))


def table(name: str) -> np.ndarray:
    from sklearn import datasets  # here, so that it does not count in asv's peak memory

    return np.ascontiguousarray(getattr(datasets, f"load_{name}")().data)


def patches(n: int, height: int, width: int, channels: int = 3) -> np.ndarray:
    """Up to n overlapping patches of two photos, in random order."""
    from sklearn.datasets import load_sample_images

    windows = sliding_window_view(load_sample_images().images, (1, height, width, channels))
    places = windows.shape[:4]
    chosen = np.random.default_rng(0).permutation(np.prod(places))[:n]
    return windows[np.unravel_index(chosen, places)].reshape(len(chosen), -1).astype(np.float32)


def simulated(kind: str, n: int, d: int, groups: int, dtype: str, seed: int = 0) -> np.ndarray:
    """Uniform noise, or overlapping Gaussian groups, perhaps with columns in unlike units."""
    rng = np.random.default_rng(seed)
    if kind == "uniform":
        return rng.random((n, d), dtype)
    X = rng.standard_normal((n, d), dtype)
    means = rng.normal(scale=1 + groups ** (1 / d), size=(groups, d)).astype(dtype)
    for block in blocks(n, d):
        X[block] += means[rng.integers(groups, size=len(X[block]))]
    if kind == "badly scaled":
        X += rng.normal(scale=30, size=d)
        X *= 10 ** rng.uniform(-3, 3, d)
    return X


def starting_centers(X: np.ndarray, k: int) -> np.ndarray:
    """Random rows, distinct where possible: libraries differ in how they refill empty clusters."""
    drawn = X[np.random.default_rng(0).choice(len(X), min(len(X), 8 * k), replace=False)]
    first = np.sort(np.unique(drawn, axis=0, return_index=True)[1])
    return drawn[first[:k]] if len(first) >= k else drawn[:k]


CASES: dict[str, tuple[Callable[[], np.ndarray], int]] = {
    "iris": (lambda: table("iris"), 3),
    "digits": (lambda: table("digits"), 10),
    "pixels": (lambda: patches(500_000, 1, 1), 64),
    "small-patches": (lambda: patches(200_000, 2, 2), 256),
    "large-patches": (lambda: patches(50_000, 8, 8), 256),
    "simulated-groups": (lambda: simulated("clustered", 100_000, 2, 100, "float64"), 100),
    "simulated-uniform": (lambda: simulated("uniform", 200_000, 16, 0, "float64"), 8),
    "simulated-wide": (lambda: simulated("clustered", 30_000, 384, 1000, "float32"), 256),
    "million-patches": (lambda: patches(1_000_000, 8, 16, channels=1), 16_384),
}


def add_options(parser: ArgumentParser, default: list[str]) -> None:
    parser.add_argument(
        "--cases", nargs="+", choices=CASES, default=default, metavar="CASE", help=", ".join(CASES)
    )
    parser.add_argument("--npy", type=Path, metavar="FILE", help="your own table; needs -k")
    parser.add_argument("-k", type=int, help="clusters, in place of each case's own number")
    parser.add_argument("--rows", type=int, help="use only this many rows")


def chosen(options: Namespace) -> Iterator[tuple[str, np.ndarray, int]]:
    """The title, rows and K of each case that the options name."""
    if options.npy and not options.k:
        raise SystemExit("--npy needs -k.")
    if options.npy:
        cases = {options.npy.name: (lambda: np.load(options.npy), options.k)}
    else:
        cases = {name: CASES[name] for name in options.cases}
    for name, (load, usual_k) in cases.items():
        X, k = load()[: options.rows], options.k or usual_k
        if X.ndim != 2 or not 1 <= k <= len(X):
            raise SystemExit(f"{name} has shape {X.shape}; K={k} needs a table of K rows or more.")
        X = np.ascontiguousarray(X, np.result_type(X.dtype, np.float32))
        yield f"{name}: {len(X):,} x {X.shape[1]} {X.dtype}, K={k:,}", X, k
