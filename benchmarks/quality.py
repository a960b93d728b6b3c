"""A chart of distortion against time: fastkm's algorithms beside the installed peers' defaults.

Each point is the median time and the mean distortion of whole fits, labels included, over seeds.
"""

import argparse
import math
from importlib.util import find_spec
from pathlib import Path

lazy from matplotlib.figure import Figure
lazy from matplotlib.ticker import NullFormatter

from . import data
from .timing import Bench
from .worker import Result

CASES = ["digits", "simulated-groups", "pixels", "large-patches"]
OURS, THEIRS = "#0b62c4", "#c4560b"
ENTRIES = {  # legend: library, parameters, marker
    'fastkm "auto"': ("fastkm", {}, "o"),
    'fastkm "fast"': ("fastkm", {"algorithm": "fast"}, "<"),
    'fastkm "best"': ("fastkm", {"algorithm": "best"}, "v"),
    'fastkm "lloyd"': ("fastkm", {"algorithm": "lloyd"}, "s"),
    "scikit-learn": ("scikit-learn", {}, "s"),
    "scikit-learn, 10 starts": ("scikit-learn", {"n_init": 10}, "D"),
    "oneDAL": ("oneDAL", {}, "^"),
    "faiss": ("faiss", {}, "X"),
    "SuperKMeans": ("SuperKMeans", {}, "P"),
}


def draw(panels: dict[str, dict[str, Result]], path: Path) -> None:
    across = min(len(panels), 2)
    down = math.ceil(len(panels) / across)
    figure = Figure(figsize=(2.2 + 4.4 * across, 3.4 * down), layout="constrained")
    for place, (title, results) in enumerate(panels.items(), 1):
        ax = figure.add_subplot(down, across, place, xscale="log")
        lowest = min(result.distortion for result in results.values()) or math.nan
        for label, (seconds, distortion) in results.items():
            library, _, marker = ENTRIES[label]
            colour, fill = (OURS, OURS) if library == "fastkm" else (THEIRS, "none")
            excess = 100 * (distortion / lowest - 1)
            ax.plot(1e3 * seconds, excess, marker, ms=8, mec=colour, mfc=fill, label=label)
        ax.set_yscale("symlog", linthresh=1, linscale=1)  # or one poor fit flattens the rest
        top = max(1, 1.5 * ax.dataLim.y1)
        ax.set_yticks([y for y in (0, 0.5, 1, 2, 5, 10, 20, 50, 100, 1000) if y <= top])
        ax.set(xlabel="time (ms)", ylabel="distortion above the lowest (%)", ylim=(-0.1, top))
        ax.set_title(title, fontsize="medium")
        ax.xaxis.set_major_formatter("{x:,g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.yaxis.set_major_formatter("{x:g}")
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=120)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("png", type=Path, help="where to write the chart")
    data.add_options(parser, CASES)
    parser.add_argument("--budget", type=float, default=3, help="seconds of seeds a point")
    options = parser.parse_args()
    if not find_spec("matplotlib"):  # before minutes of measuring
        parser.error("the chart needs matplotlib: pip install matplotlib")

    panels = {}
    libraries = dict.fromkeys(library for library, _, _ in ENTRIES.values())
    with Bench(libraries, options.budget) as bench:
        for title, X, k in data.chosen(options):
            bench.load(X, k)
            entries = {label: entry[:2] for label, entry in ENTRIES.items()}
            panels[title] = bench.print_fits(title, entries)
    draw(panels, options.png)


if __name__ == "__main__":
    main()
