"""Every public call, on every kind of input, small and large, beside the nearest peer.

A figure is the peer's time over fastkm's, so below 1 is a loss; fastkm's milliseconds follow it.
The peer is scikit-learn: MiniBatchKMeans for partial_fit, a loop of fits for sweep, and KMeans on
normalised rows for the cosine metric. For summary it is pandas, and for plot PCA and a scatter.
"""

import argparse
import math
import pickle
import sys
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
lazy import pandas as pd
lazy from matplotlib.figure import Figure
lazy from scipy.sparse import issparse
lazy from sklearn import cluster, decomposition, preprocessing

import fastkm

from . import data
from .markdown import heading, line, milliseconds
from .timing import Bench
from .worker import fastest

SIZES = {"small": (150, 4, 3), "large": (100_000, 16, 16)}  # n, d, K
KS = range(1, 9)
Calls = dict[str, Callable[[], object]]


def named(X: np.ndarray) -> dict[str, np.ndarray]:
    return {f"x{j}": column.copy() for j, column in enumerate(X.T)}


KINDS: dict[str, Callable[[np.ndarray], Any]] = {  # from a memmap of float64 between 0 and 255
    "float64": np.array,
    "float32": partial(np.array, dtype=np.float32),
    "float16": partial(np.array, dtype=np.float16),
    "uint8": partial(np.array, dtype=np.uint8),
    "int64": partial(np.array, dtype=np.int64),
    "by columns": partial(np.array, order="F"),
    "lists": np.ndarray.tolist,
    "memmap": lambda X: X,
    "pandas": lambda X: import_module("pandas").DataFrame(named(X)),
    "Polars": lambda X: import_module("polars").DataFrame(named(X)),
    "Arrow": lambda X: import_module("pyarrow").table(named(X)),
    "sparse": lambda X: import_module("scipy.sparse").csr_array(X * (np.quantile(X, 0.8) < X)),
    "weighted": np.array,
    "cosine": np.array,
}


def shared_calls(library: Any, rows: Callable[[], Any], k: int, weights: Any, **params) -> Calls:
    """What both libraries spell alike."""
    new = partial(library.KMeans, k, random_state=0, **params)
    model, weighted = new().fit(rows(), sample_weight=weights), {"sample_weight": weights}
    return {
        "fit": lambda: new().fit(rows(), **weighted),
        "fit_predict": lambda: new().fit_predict(rows(), **weighted),
        "fit_transform": lambda: new().fit_transform(rows(), **weighted),
        "predict": lambda: model.predict(rows()),
        "transform": lambda: model.transform(rows()),
        "score": lambda: model.score(rows(), **weighted),
        "k_means": lambda: library.k_means(rows(), k, random_state=0, **weighted, **params),
        "kmeans_plusplus": lambda: library.kmeans_plusplus(rows(), k, random_state=0, **weighted),
        "pickle": lambda: pickle.loads(pickle.dumps(model)),
    }


def our_calls(X: Any, k: int, weights: Any, metric: str) -> Calls:
    params = {"random_state": 0, "metric": metric}
    model = fastkm.KMeans(k, **params).fit(X)
    return shared_calls(fastkm, lambda: X, k, weights, metric=metric) | {
        "partial_fit": lambda: fastkm.KMeans(k, **params).partial_fit(X, sample_weight=weights),
        "sweep": lambda: fastkm.sweep(X, KS, sample_weight=weights, **params),
        "summary": lambda: model.summary(X),
        "plot": lambda: model.plot(X, Figure().add_subplot()),
    }


def peer_calls(X: Any, k: int, weights: Any, metric: str) -> Calls:
    def rows() -> Any:
        return preprocessing.normalize(X) if metric == "cosine" else X

    def summary() -> object:
        table = pd.DataFrame(X.toarray() if issparse(X) else np.asarray(X))
        return table.groupby(labels).agg(["size", "mean", "min", "max"])

    def plot() -> object:
        places = decomposition.PCA(2).fit_transform(X)
        return Figure().add_subplot().scatter(*places.T, c=labels)

    new = partial(cluster.KMeans, random_state=0)
    stream = partial(cluster.MiniBatchKMeans, k, random_state=0)
    labels = new(k).fit_predict(X)
    return shared_calls(cluster, rows, k, weights) | {
        "partial_fit": lambda: stream().partial_fit(rows(), sample_weight=weights),
        "sweep": lambda: [new(each).fit(rows(), sample_weight=weights) for each in KS],
        "summary": summary,
        "plot": plot,
    }


def seconds_of(make: Callable[..., Calls], kind: str, path: Path, k: int, budget: float) -> dict:
    """Seconds for each call, or NaN for one that refuses this kind."""
    rows = np.load(path, mmap_mode="r")
    weights = np.random.default_rng(0).random(len(rows)) if kind == "weighted" else None
    calls = make(KINDS[kind](rows), k, weights, "cosine" if kind == "cosine" else "euclidean")
    seconds = dict.fromkeys(calls, math.nan)
    for name, call in calls.items():
        try:
            seconds[name] = fastest(budget, call)[0]
        except Exception as error:
            print(f"{make.__name__}: {name} failed on {kind}: {error!r}", file=sys.stderr)
    return seconds


def print_size(bench: Bench, size: str, kinds: list[str]) -> list[tuple[float, str, str, str]]:
    """Print one table, and return its leads, each with its call, kind and size."""
    n, d, k = SIZES[size]
    X = data.simulated("clustered", n, d, k, "float64")
    path, leads = Path(bench.folder.name, f"{size}.npy"), []
    np.save(path, (X - X.min()) * (255 / np.ptp(X)))
    for kind in kinds:
        ours = bench.run("fastkm", seconds_of, our_calls, kind, path, k, bench.budget)
        theirs = bench.run("scikit-learn", seconds_of, peer_calls, kind, path, k, bench.budget)
        if not leads:
            heading(f"{n:,} x {d}, K={k}", *ours)
        lead = {call: theirs[call] / ours[call] for call in ours}
        line(kind, *(f"{lead[call]:.1f} ({milliseconds(ours[call])})" for call in ours))
        leads += [(lead[call], call, kind, size) for call in ours if not math.isnan(lead[call])]
    return leads


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=list(KINDS))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--budget", type=float, default=0.05, help="seconds of repeats a figure")
    options = parser.parse_args()

    with Bench(["fastkm", "scikit-learn"], options.budget) as bench:
        leads = [lead for size in options.sizes for lead in print_size(bench, size, options.kinds)]
    heading("The ten lowest leads", "Call", "Input", "Size")
    for lead, *where in sorted(leads)[:10]:
        line(f"{lead:.2f}", *where)


if __name__ == "__main__":
    main()
