"""Sparse text, a file larger than the memory allowed, and Dask workers."""

import argparse
import pickle
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any
lazy import resource

import numpy as np
lazy import dask.array as da
lazy from dask_ml.cluster import KMeans as DaskPeer
lazy from distributed import Client, LocalCluster
lazy from sklearn.cluster import KMeans as Peer
lazy from sklearn.feature_extraction.text import TfidfVectorizer

from fastkm import KMeans
from fastkm._runtime.threads import default_threads
lazy from fastkm._data import chunk
lazy from fastkm._engine import chunk_tasks

from . import data
from .markdown import heading, line, milliseconds
from .timing import COLUMNS, print_setting
from .worker import Result, fastest, timed

K, COLUMNS_OF_X, CHUNK_ROWS = 64, 16, 1_000_000
KINDS = ["clustered", "uniform"]


def glosses(folder: Path) -> list[str]:
    """WordNet's definitions, without their examples."""
    entries = (e for file in sorted(folder.glob("data.*")) for e in file.read_text().splitlines())
    return [entry.partition("|")[2].partition('; "')[0] for entry in entries if entry[0].isdigit()]


def sparse(options: argparse.Namespace) -> None:
    """TF-IDF of 100,000 short texts at K=100: the same 20 iterations as scikit-learn's."""
    if not (texts := glosses(options.wordnet)):
        raise SystemExit(f"{options.wordnet} has no WordNet data files, such as data.noun.")
    chosen = np.random.default_rng(0).permutation(len(texts))[:100_000]
    for dtype in np.float64, np.float32:
        X = TfidfVectorizer(dtype=dtype).fit_transform([texts[i] for i in chosen])
        params = {"n_clusters": 100, "init": X[:100].toarray(), "n_init": 1, "tol": 0}
        heading(
            f"{X.shape[0]:,} x {X.shape[1]:,} {X.dtype}, {X.nnz:,} values", *COLUMNS, "Iterations"
        )
        results = []
        for name, kind in ("fastkm", KMeans), ("scikit-learn", Peer):
            seconds, model = fastest(options.budget, kind(max_iter=20, **params).fit, X)
            results.append(
                Result(seconds, KMeans.from_centers(model.cluster_centers_).score(X) / -len(chosen))
            )
            line(name, *results[-1].cells(results[0]), model.n_iter_)


def memmap(options: argparse.Namespace) -> None:
    """An 8 GiB file under a 2 GiB cap on the process's own memory. Needs Linux."""
    d, cap = 64, int(options.cap * 2**30)
    n = int(options.size * 2**30) // (4 * d)
    with TemporaryDirectory(dir=options.folder) as folder:
        path, rng = Path(folder, "rows"), np.random.default_rng(0)
        block = data.simulated("clustered", 1 << 18, d, K, "float32")
        with path.open("wb") as file:
            for start in range(0, n, len(block)):  # shifted, so that no row repeats
                (block[: n - start] + rng.normal(0, 0.3, d).astype(np.float32)).tofile(file)
        resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
        X = np.memmap(path, np.float32, "r", shape=(n, d))
        try:
            np.empty_like(X)
        except MemoryError:
            print(f"- the cap of {options.cap:g} GiB holds: a copy of the file is refused")
        heading(f"{n:,} x {d} float32, K={K}", "ms", "Iterations", "Distortion")
        for algorithm in "fast", "auto", "lloyd":
            seconds, model = timed(KMeans(K, algorithm=algorithm, random_state=0).fit, X)
            line(f'"{algorithm}"', milliseconds(seconds), model.n_iter_, f"{model.distortion_:.6g}")


@contextmanager
def cluster() -> Iterator[Any]:
    """As many worker processes, of one thread each, as fastkm has threads."""
    with (
        LocalCluster(
            n_workers=default_threads(),
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
        ) as workers,
        Client(workers) as client,
    ):
        yield client


def spread(client: Any, X: np.ndarray, chunk_rows: int) -> Any:
    """X as a Dask array that the workers hold, in equal shares."""
    workers, blocks = list(client.nthreads()), []
    for i, start in enumerate(range(0, len(X), chunk_rows)):
        rows = X[start : start + chunk_rows]
        held = client.scatter(rows, workers=workers[i % len(workers)], hash=False)
        blocks.append(da.from_delayed(held, rows.shape, rows.dtype))
    return da.concatenate(blocks).map_blocks(np.copy).persist()  # as if the workers had read it


def over_seeds(make: Callable[..., Any], rows: Any, X: np.ndarray, seeds: int) -> Result:
    """The median time of a fit on `rows`, and the mean distortion of its centres on X."""
    fits = [timed(make(random_state=seed).fit, rows) for seed in range(seeds)]
    scores = [KMeans.from_centers(model.cluster_centers_).score(X) for _, model in fits]
    return Result(median(seconds for seconds, _ in fits), fmean(scores) / -len(X))


def workers(options: argparse.Namespace) -> None:
    """Dask worker processes beside fastkm's own threads, for at most 20 iterations."""
    heading(
        f"{options.rows:,} x {COLUMNS_OF_X} {options.dtype}, K={K}",
        "Threads, ms",
        "Workers, ms",
        "Relative time",
        "Relative distortion",
    )
    with cluster() as client:
        for kind in KINDS:
            X = data.simulated(kind, options.rows, COLUMNS_OF_X, K, options.dtype)
            rows = spread(client, X, options.chunk_rows)
            KMeans(K, algorithm="fast").fit(rows)  # the workers import fastkm
            textbook = {"init": data.starting_centers(X, K), "max_iter": 20, "tol": 0}
            for name, params in ("auto", {"max_iter": 20}), ("given centres", textbook):
                make = partial(KMeans, K, **params)
                ours, theirs = (over_seeds(make, each, X, options.seeds) for each in (X, rows))
                ms, relative, _, worse = theirs.cells(ours)
                line(f"{kind}, {name}", milliseconds(ours.seconds), ms, relative, worse)
            del X, rows
    print_traffic(options.dtype)


def print_traffic(dtype: str) -> None:
    """Pickle the task and the result of one chunk in one iteration."""
    X = data.simulated("uniform", 1000, COLUMNS_OF_X, K, dtype)
    task = partial(
        chunk_tasks.on_assignment,
        partial(chunk_tasks.move, X[-K:].copy()),
        X[:K].copy(),
        X[:K].astype(float),
    )
    result = chunk.run(task, chunk.Chunk(False, X), X)
    sent, returned = (len(pickle.dumps(each)) for each in (task, result))
    print(f"\nEach chunk and iteration: {sent:,} bytes out and {returned:,} bytes back.")


def dask_ml(options: argparse.Namespace) -> None:
    """fastkm beside dask-ml's KMeans, each as it comes, on the same workers."""
    warnings.simplefilter("ignore")
    with cluster() as client:
        X = data.simulated(options.kind, options.rows, COLUMNS_OF_X, K, options.dtype)
        rows = spread(client, X, options.chunk_rows)
        heading(
            f"{options.rows:,} x {COLUMNS_OF_X} {options.dtype}, {options.kind}, K={K}", *COLUMNS
        )
        results = []
        for name, kind in ("fastkm", KMeans), ("dask-ml", DaskPeer):
            kind(2, max_iter=1).fit(rows[:: len(X) // 1000])  # imports and compilation
            results.append(over_seeds(partial(kind, K), rows, X, options.seeds))
            line(name, *results[-1].cells(results[0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands, options = parser.add_subparsers(required=True), {}
    for run in sparse, memmap, workers, dask_ml:
        options[run] = commands.add_parser(run.__name__.replace("_", "-"), help=run.__doc__)
        options[run].set_defaults(run=run)
    options[sparse].add_argument("wordnet", type=Path, help="the folder that holds data.noun")
    options[sparse].add_argument("--budget", type=float, default=3, help="seconds a figure")
    options[memmap].add_argument("--size", type=float, default=8, help="of the file, in GiB")
    options[memmap].add_argument("--cap", type=float, default=2, help="in GiB")
    options[memmap].add_argument("--folder", type=Path, help="for the file, which is deleted")
    options[dask_ml].add_argument("--kind", choices=KINDS, default=KINDS[0])
    for run, rows, seeds in (workers, 20_000_000, 1), (dask_ml, 2_000_000, 1):
        options[run].add_argument("--rows", type=int, default=rows)
        options[run].add_argument("--chunk-rows", type=int, default=CHUNK_ROWS)
        options[run].add_argument("--dtype", choices=["float32", "float64"], default="float32")
        options[run].add_argument("--seeds", type=int, default=seeds)
    chosen = parser.parse_args()
    print_setting()
    chosen.run(chosen)


if __name__ == "__main__":
    main()
