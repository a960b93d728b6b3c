"""Looks for shapes where fastkm is slow, among random cells of simulated data.

Each figure is a peer's time over fastkm's, so below 1 is a loss: for the same Lloyd iterations from
the same centres against scikit-learn and faiss, and for a fitted model against scikit-learn.
"""

import argparse
from typing import NamedTuple

import numpy as np

from . import data
from .markdown import heading, line, milliseconds
from .timing import Bench

LEAST, MOST = np.array([100, 1, 2]), np.array([10_000_000, 1536, 4096])  # n, d, K
MOST_VALUES = 80_000_000  # in X, of which every worker holds a copy
MOST_DISTANCES = 20_000_000  # transform gets only as many rows as make this many
OVERHEAD = 16  # a row or a distance costs about this many columns or centres more
RIVALS = {
    "scikit-learn": ["lloyd", "predict", "transform", "score"],
    "faiss": ["lloyd"],
}


class Cell(NamedTuple):
    n: int
    d: int
    k: int
    dtype: str
    kind: str


def draw_cell(rng: np.random.Generator, most_work: float) -> Cell:
    """Log-uniform sizes, halved until affordable. One is spared, so that the extremes survive."""
    place = rng.uniform(-0.05, 1.05, 3).clip(0, 1)  # the ends of each range come up too
    sizes = np.rint(LEAST * (MOST / LEAST) ** place).astype(int)
    spared = rng.integers(3)
    while True:
        n, d, k = sizes.tolist()
        k = min(k, n // 2)
        work = n * (d + OVERHEAD) * (k + OVERHEAD)
        reducible = np.flatnonzero(sizes > LEAST)
        if (work <= most_work and n * d <= MOST_VALUES) or not len(reducible):
            return Cell(n, d, k, rng.choice(["float32", "float64"]), rng.choice(data.KINDS))
        axis = rng.choice([axis for axis in reducible if axis != spared] or reducible)
        sizes[axis] = max(sizes[axis] // 2, LEAST[axis])


def leads(bench: Bench, cell: Cell, iterations: int) -> tuple[float, list[float]]:
    """fastkm's seconds for Lloyd, and its lead over each rival at each job."""
    params = {"lloyd": {"iterations": iterations}, "transform": {"rows": MOST_DISTANCES // cell.k}}

    def seconds(name: str, job: str) -> float:
        return bench.measure(name, job, **params.get(job, {})).seconds

    ours = {job: seconds("fastkm", job) for job in RIVALS["scikit-learn"]}
    return ours["lloyd"], [seconds(name, job) / ours[job] for name, job in pairings(bench)]


def pairings(bench: Bench) -> list[tuple[str, str]]:
    return [(name, job) for name, jobs in RIVALS.items() if name in bench.workers for job in jobs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cells", type=int, default=60)
    parser.add_argument("--work", type=float, default=1e10, help="cap on n (d + 16) (K + 16)")
    parser.add_argument("--only", type=int, nargs="+", metavar="CELL", help="rerun these cells")
    parser.add_argument("--iterations", type=int, default=10)
    parser.add_argument("--budget", type=float, default=0.1, help="seconds of repeats a figure")
    options = parser.parse_args()

    measured = []
    with Bench(["fastkm", *RIVALS], options.budget) as bench:
        columns = ["Cell", "n", "d", "K", "Type", "Data", "Lloyd, ms"]
        columns += [f"{job}: {name}" for name, job in pairings(bench)]
        heading(*columns)
        for number in options.only or range(options.cells):
            cell = draw_cell(np.random.default_rng([options.seed, number]), options.work)
            bench.load(data.simulated(cell.kind, *cell[:3], cell.dtype, number), cell.k)
            seconds, ratios = leads(bench, cell, options.iterations)
            cells = [number, *cell, milliseconds(seconds), *(f"{x:.2f}" for x in ratios)]
            measured.append((ratios, cells))
            line(*cells)

    means = np.exp(np.nanmean(np.log([ratios for ratios, _ in measured]), axis=0))
    line("geometric mean", *[""] * 6, *(f"{mean:.2f}" for mean in means))
    print("\nThe worst five, by their lowest figure:")
    heading(*columns)
    for _, cells in sorted(measured, key=lambda each: np.nan_to_num(each[0]).min())[:5]:
        line(*cells)


if __name__ == "__main__":
    main()
