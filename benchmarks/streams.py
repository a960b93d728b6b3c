"""fastkm's partial_fit beside MiniBatchKMeans', on chunks that are shuffled or sorted by cluster.

Each sees every row once. Distortion is over all rows, as an excess over fastkm's full fit, and is
the mean and the worst of the seeds. Time is the median.
"""

import argparse
from importlib import import_module
from pathlib import Path
from statistics import fmean, median

import numpy as np

from fastkm import KMeans

from . import data
from .markdown import heading, line, milliseconds
from .timing import Bench
from .worker import timed

CASES = ["pixels", "small-patches", "large-patches", "simulated-groups", "simulated-uniform"]
MODELS = {"fastkm": ("fastkm", "KMeans"), "scikit-learn": ("sklearn.cluster", "MiniBatchKMeans")}


def stream(library: str, path: Path, k: int, chunk: int, seed: int) -> tuple[float, np.ndarray]:
    """The seconds that the whole stream took, and the centres at its end."""
    module, name = MODELS[library]
    model = getattr(import_module(module), name)(k, random_state=seed)
    X = np.load(path)["X"]
    starts = range(0, len(X), chunk)
    seconds = sum(timed(model.partial_fit, X[start : start + chunk])[0] for start in starts)
    return seconds, model.cluster_centers_


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_options(parser, CASES)
    parser.add_argument("--chunks", type=int, nargs="+", default=[1024, 8192], help="their rows")
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()

    with Bench(MODELS, budget=0) as bench:
        figures = [f"{who} {what}" for who in ("fastkm", "MiniBatch") for what in ("ms", "excess")]
        heading("Data", "Order", "Chunk", *figures, "Lead")
        for title, X, k in data.chosen(options):
            full = KMeans(k, random_state=0).fit(X)
            shuffled = np.random.default_rng(0).permutation(len(X))
            by_cluster = shuffled[full.labels_[shuffled].argsort(kind="stable")]
            for order, indices in ("shuffled", shuffled), ("sorted", by_cluster):
                bench.load(X[indices], k)
                for chunk in options.chunks:
                    cells, times = [], []
                    for name in MODELS:
                        runs = [
                            bench.run(name, stream, name, bench.path, k, chunk, seed)
                            for seed in range(options.seeds)
                        ]
                        scores = [KMeans.from_centers(centers).score(X) for _, centers in runs]
                        excess = [-score / full.inertia_ - 1 for score in scores]
                        times.append(median(seconds for seconds, _ in runs))
                        cells += milliseconds(times[-1]), f"{fmean(excess):.1%} ({max(excess):.1%})"
                    line(title, order, f"{chunk:,}", *cells, f"{times[1] / times[0]:.2f}x")
                    title = ""


if __name__ == "__main__":
    main()
