"""How often each criterion picks the right K: the tables in docs/choosing-k.md.

    python -m benchmarks.choosing_k [--sets 200] [--seed 0] [--criteria elbow bic]

The simulated sets come from the seed. The real tables ship with scikit-learn.
"""

import argparse
import warnings
from collections.abc import Callable, Iterable

import numpy as np
from numpy.random import Generator
from sklearn import datasets

from fastkm import sweep

from .markdown import heading, line

CRITERIA = ["elbow", "calinski_harabasz", "bic", "silhouette", "gap"]
Problem = tuple[np.ndarray, int | str]  # the rows, and the right answer

SHAPELESS: dict[str, Callable[[Generator, int, int], np.ndarray]] = {
    "Gaussian": lambda rng, n, d: rng.normal(size=(n, d)),
    "correlated": lambda rng, n, d: rng.normal(size=(n, d)) @ rng.normal(size=(d, d)),
    "uniform": lambda rng, n, d: rng.random((n, d)) * rng.uniform(0.3, 1, d),
    "log-normal": lambda rng, n, d: rng.lognormal(0, rng.uniform(0.4, 1.2), (n, d)),
    "exponential": lambda rng, n, d: rng.exponential(size=(n, d)),
    "heavy-tailed": lambda rng, n, d: rng.standard_t(rng.integers(1, 5), (n, d)),
    "rounded": lambda rng, n, d: rng.normal(170, rng.uniform(1, 9, d), (n, d)).round(),
    "counts": lambda rng, n, d: rng.poisson(rng.uniform(1, 6, d), (n, d)),
    "repeated rows": lambda rng, n, d: rng.normal(size=(n, d))[rng.integers(n, size=3 * n)],
    "wide": lambda rng, n, d: rng.normal(size=(30 + n // 40, 300)) * rng.lognormal(size=300),
}
CLUSTERED = [
    "round", "touching", "unequal sizes", "unequal spreads", "stretched",
    "heavy-tailed", "rounded", "nested", "10 to 20 rows each", "wide",
]  # fmt: skip


def shapeless(kind: str, rng: Generator) -> Problem:
    n, d = int(40 * 100 ** rng.random()), rng.choice([1, 2, 3, 5, 10, 30])
    return SHAPELESS[kind](rng, n, d), "no structure"


def apart(k: int, d: int, distance: float, rng: Generator) -> np.ndarray:
    """k points, no two nearer than `distance`, in a box that grows until they fit."""
    points, side = np.zeros((1, d)), distance / np.sqrt(d)
    while len(points) < k:
        point, side = rng.uniform(-side, side, d), side * 1.002
        if np.linalg.norm(points - point, axis=1).min() >= distance:
            points = np.vstack([points, point])
    return points


def clustered(kind: str, rng: Generator) -> Problem:
    k, d = rng.choice([2, 3, 4, 6, 9, 12]), 300 if kind == "wide" else rng.choice([2, 3, 10, 30])
    distance = {"touching": 4, "wide": 15}.get(kind, 7) * rng.uniform(1, 1.3)
    centers = apart(k, d, distance, rng)
    if kind == "nested":
        groups = apart(min(k, 4), d, 6 * distance, rng)
        centers = np.vstack([group + apart(3, d, distance, rng) for group in groups])
    parts = []
    for center in centers:
        sizes = {
            "unequal sizes": 30 * 20 ** rng.random(),
            "10 to 20 rows each": rng.uniform(10, 21),
        }
        shape = int(sizes.get(kind, 20 if kind == "wide" else 150)), d
        noise = rng.standard_t(4, shape) * 0.7 if kind == "heavy-tailed" else rng.normal(size=shape)
        if kind == "unequal spreads":
            noise *= rng.uniform(0.3, 1.7)
        if kind == "stretched":
            noise = noise * rng.uniform(0.2, 2, d) @ np.linalg.qr(rng.normal(size=(d, d)))[0]
        parts.append(center + noise)
    X = np.vstack(parts)
    return X.round() if kind == "rounded" else X, len(centers)


def real_tables() -> Iterable[tuple[str, Problem]]:
    for name in ("iris", "wine", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield name, (X, len(set(y)))
        if name != "digits":  # whose columns share a unit
            yield f"{name}, standardised", (X / X.std(axis=0), len(set(y)))


def choices(X: np.ndarray, criteria: list[str]) -> list[int | str]:
    results = (sweep(X, range(1, 21), criterion=name, random_state=0) for name in criteria)
    return [result.best_k or result.verdict for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="with clusters, and as many without")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--criteria", nargs="+", choices=CRITERIA, default=CRITERIA)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Number of distinct clusters")  # in small sets of counts
    rng = np.random.default_rng(args.seed)
    families = ("Clusters", CLUSTERED, clustered), ("No clusters", list(SHAPELESS), shapeless)
    for title, kinds, make in families:
        heading(title, "Sets", *args.criteria)
        each, totals = max(1, args.sets // len(kinds)), np.zeros(len(args.criteria), int)
        for kind in kinds:
            problems = (make(kind, rng) for _ in range(each))
            hits = np.sum(
                [[c == k for c in choices(X, args.criteria)] for X, k in problems], axis=0
            )
            totals += hits
            line(kind, each, *hits)
        line("**all**", each * len(kinds), *(f"**{n / each / len(kinds):.1%}**" for n in totals))
    heading("Table", "Classes", *args.criteria)
    for name, (X, k) in real_tables():
        line(name, k, *choices(X, args.criteria))


if __name__ == "__main__":
    main()
