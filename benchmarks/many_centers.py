"""fastkm's "fast" beside SuperKMeans' two-level mode at large K, labels included.

The rows are a million 8 x 16 patches of single colour channels of two photos. SuperKMeans is timed
with exact labels, as fastkm's are, and with its quicker ones. Above K=16,384 fastkm runs alone.
"""

import argparse

from . import data
from .timing import Bench

MOST_SHARED_K = 16_384  # beyond this, the peer's exact labels take minutes
ENTRIES = {
    'fastkm "fast"': ("fastkm", {"algorithm": "fast"}),
    "SuperKMeans": ("SuperKMeans", {"hierarchical": True}),
    "SuperKMeans, quick labels": ("SuperKMeans", {"hierarchical": True, "exact": False}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    data.add_options(parser, ["million-patches"])
    parser.add_argument("--budget", type=float, default=10, help="seconds of seeds a figure")
    options = parser.parse_args()

    alone = (options.k or 0) > MOST_SHARED_K
    with Bench(["fastkm"] if alone else ["fastkm", "SuperKMeans"], options.budget) as bench:
        for title, X, k in data.chosen(options):
            bench.load(X, k)
            bench.print_fits(title, ENTRIES)


if __name__ == "__main__":
    main()
