"""An inverted index's training, and the calls that serve it, beside faiss.

Recall is the share of a query's 10 nearest rows that lie in its 8 nearest lists. Imbalance is the
mean size of a row's list over that of equal lists: a search takes that much longer. It needs faiss.
"""

import argparse
import time
from functools import partial

import numpy as np

from fastkm import CenterIndex, KMeans

from . import data, peers
from .markdown import heading, line, milliseconds
from .timing import PAUSE, print_setting
from .worker import fastest, timed

QUERIES, PROBES, NEIGHBOURS = 2000, 8, 10


def report_training(
    title: str, base: np.ndarray, queries: np.ndarray, k: int, extras: list
) -> None:
    truth = CenterIndex(base).search(queries, NEIGHBOURS)[1]

    def ours(extra: int) -> peers.Clustering:
        model = KMeans(k, algorithm="fast", extra_iter=extra, random_state=0).fit(base)
        return model.cluster_centers_, model.labels_

    fits = {"faiss": partial(peers.load("faiss").fit, base, k, 0)}
    fits |= {f'"fast", extra_iter={extra}': partial(ours, extra) for extra in extras}
    heading(title, "ms", "Lead", "Recall", "Imbalance")
    times = []
    for name, fit in fits.items():
        time.sleep(PAUSE)
        seconds, (centers, labels) = timed(fit)
        times.append(seconds)
        probed = CenterIndex(centers).search(queries, PROBES)[1]
        recall = (labels[truth][:, :, None] == probed[:, None]).any(axis=2).mean()
        imbalance = np.square(np.bincount(labels) / len(base)).sum() * k
        figures = f"{times[0] / seconds:.1f}x", f"{recall:.3f}", f"{imbalance:.2f}"
        line(name, milliseconds(seconds), *figures)


def report_calls(centers: np.ndarray, queries: np.ndarray) -> None:
    index, model = CenterIndex(centers), KMeans.from_centers(centers)
    flat = peers.load("faiss").faiss.IndexFlatL2(centers.shape[1])
    flat.add(centers)
    pairs = [
        (index.predict, partial(flat.search, k=1)),
        (model.predict, partial(flat.search, k=1)),
        (partial(index.search, n=PROBES), partial(flat.search, k=PROBES)),
    ]
    heading("Rows, lead over faiss", "CenterIndex.predict", "KMeans.predict", "CenterIndex.search")
    for size in 1, 8, 64, 512:
        leads = []
        for calls in pairs:
            ours, theirs = (time.sleep(PAUSE) or fastest(0.1, f, queries[:size])[0] for f in calls)
            leads.append(f"{theirs / ours:.1f}x")
        line(size, *leads)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_options(parser, ["large-patches"])
    parser.add_argument("--extra", type=int, nargs="+", default=[0, 10], help="for extra_iter")
    options = parser.parse_args()
    print_setting()
    for title, X, k in data.chosen(options):
        X = X.astype(np.float32)
        report_training(title, X[QUERIES:], X[:QUERIES], k, options.extra)
        report_calls(X[-k:], X[:QUERIES])


if __name__ == "__main__":
    main()
