"""Size limits, missing values and trimming: their cost beside a plain fit, and what they recover.

Recovery is the adjusted Rand index to a real table's classes, on the rows that are not outliers, as
the mean over seeds. The tables ship with scikit-learn.
"""

import argparse
import tracemalloc
from collections.abc import Callable
from itertools import product
from statistics import median

import numpy as np
from sklearn import cluster, datasets
from sklearn.metrics import adjusted_rand_score

from fastkm import ConstrainedKMeans, KMeans

from . import data
from .markdown import heading, line, milliseconds
from .timing import print_setting
from .worker import timed

LIMITED = {
    "simulated groups": lambda n: data.simulated("clustered", n, 128, 1000, "float32"),
    "photograph patches": lambda n: data.patches(n, 8, 16, channels=1),
}


def seconds(make: Callable[..., KMeans], X: np.ndarray, k: int, seeds: int, **params) -> float:
    return median(timed(make(k, random_state=seed, **params).fit, X)[0] for seed in range(seeds))


def punctured(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(X.shape) < 0.2, np.nan, X).astype(X.dtype)


def report_limits(rows: int) -> None:
    heading("128 columns, K=100", "Rows", "Plain, ms", "Equal sizes", "Ratio", "Bytes a row")
    for (name, load), n in product(LIMITED.items(), (rows // 10, rows)):
        X = load(n)
        plain = seconds(KMeans, X, 100, 1)
        tracemalloc.start()
        limited = seconds(ConstrainedKMeans, X, 100, 1)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        times = map(milliseconds, (plain, limited))
        line(name, f"{len(X):,}", *times, f"{limited / plain:.1f}x", f"{peak / len(X):.0f}")


def report_costs() -> None:
    heading("Table", "Plain, ms", "A fifth missing", "Trimming 5%")
    for name in "digits", "small-patches", "simulated-groups", "simulated-uniform":
        load, k = data.CASES[name]
        X = load()[:100_000]
        plain = seconds(KMeans, X, k, 10)
        missing = seconds(KMeans, punctured(X, np.random.default_rng(0)), k, 10, nan_policy="omit")
        trimmed = seconds(KMeans, X, k, 10, trim=0.05)
        line(name, milliseconds(plain), f"{missing / plain:.1f}x", f"{trimmed / plain:.1f}x")


def recoveries(X: np.ndarray, y: np.ndarray, seed: int) -> list[float]:
    rng, k = np.random.default_rng(seed), len(set(y))
    holed = punctured(X, rng)
    imputed = np.where(np.isnan(holed), np.nanmean(holed, axis=0), holed)
    wild = np.vstack(
        [X, rng.normal(X.mean(axis=0), 10 * X.std(axis=0), (len(X) // 20, X.shape[1]))]
    )
    peer = cluster.KMeans(k, n_init=10, random_state=seed)
    fits = [
        (peer, X),
        (KMeans(k, nan_policy="omit", random_state=seed), holed),
        (peer, imputed),
        (KMeans(k, trim=0.05, random_state=seed), wild),
        (peer, wild),
    ]
    return [adjusted_rand_score(y, model.fit(rows).labels_[: len(y)]) for model, rows in fits]


def report_recovery(seeds: int) -> None:
    missing = "A fifth missing: omitted", "Imputed, scikit-learn"
    heading("Table", "Clean", *missing, "5% outliers: trimmed", "Untreated, scikit-learn")
    for name in "iris", "wine", "breast_cancer", "digits":
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        X = X if name == "digits" else X / X.std(axis=0)
        means = np.mean([recoveries(X, y, seed) for seed in range(seeds)], axis=0)
        line(name, *(f"{mean:.2f}" for mean in means))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = ["limits", "costs", "recovery"]
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--rows", type=int, default=1_000_000, help="the most, under limits")
    options = parser.parse_args()
    print_setting()
    if "limits" in options.parts:
        report_limits(options.rows)
    if "costs" in options.parts:
        report_costs()
    if "recovery" in options.parts:
        report_recovery(seeds=5)


if __name__ == "__main__":
    main()
