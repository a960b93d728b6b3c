"""fastkm beside NumPy and whichever of scikit-learn, oneDAL, faiss and SuperKMeans are installed.

lloyd    the same iterations from the same centres (SuperKMeans draws its own); shortest time
fit      each library's defaults, labels included; median time and mean distortion over seeds
predict  the nearest of given centres; shortest time

Relative figures are to fastkm's. faiss and SuperKMeans get a float32 copy of float64 rows for free.
"""

import argparse

from . import data, peers
from .markdown import heading, line
from .timing import COLUMNS, Bench

JOBS = ["lloyd", "fit", "predict"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    data.add_options(parser, [name for name in data.CASES if name != "million-patches"])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=JOBS)
    parser.add_argument("--iterations", type=int, default=20, help="of lloyd")
    parser.add_argument("--budget", type=float, default=0.2, help="seconds of repeats a figure")
    options = parser.parse_args()

    with Bench(peers.LIBRARIES, options.budget) as bench:
        for title, X, k in data.chosen(options):
            bench.load(X, k)
            heading(title, "Library", *COLUMNS)
            for job in options.jobs:
                params = {"iterations": options.iterations} if job == "lloyd" else {}
                results = {name: bench.measure(name, job, **params) for name in bench.workers}
                for name, result in results.items():
                    line(job, name, *result.cells(results["fastkm"]))


if __name__ == "__main__":
    main()
