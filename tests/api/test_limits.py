"""Huge arrays, scarce memory, many fits and many threads."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans

reads_memory_use = pytest.mark.skipif(
    sys.platform != "linux" or "asan" in os.environ.get("LD_PRELOAD", ""),
    reason="needs Linux's accounts of memory, and the usual allocator",
)


@pytest.mark.heavy
@pytest.mark.parametrize("algorithm", ["lloyd", "auto", "fast"])
def test_an_array_may_have_more_than_2_to_the_31_elements(algorithm, rng):
    kinds = rng.integers(256, size=(3, 1024), dtype=np.uint8)
    kind = np.r_[np.arange(2**21) % 2, np.full(2**17, 2)]  # the last kind lies wholly past 2^31
    X = kinds[kind]
    X[:, 0] = np.arange(len(X)) // 2 % 2
    model = KMeans(3, algorithm=algorithm, random_state=0).fit(X)
    assert_array_equal(model.labels_, reference.nearest(kinds, model.cluster_centers_)[kind])
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.cluster_centers_[model.labels_[-1], 1:], kinds[2, 1:])
    assert_allclose(model.distortion_, 0.25, rtol=0.01)


@reads_memory_use
@pytest.mark.parametrize("threads", [1, 2])
def test_running_out_of_memory_leaves_the_model_intact(python, threads):
    code = f"""
        import pickle, resource
        import numpy as np
        from fastkm import KMeans

        X = np.random.default_rng(0).random((200_000, 32), np.float32)
        model = KMeans(64, max_iter=3, random_state=0, n_threads={threads}).fit(X[:500])
        before, failures = pickle.dumps(model), 0
        limits = resource.getrlimit(resource.RLIMIT_AS)
        with open("/proc/self/statm") as file:
            cap = int(file.read().split()[0]) * resource.getpagesize()
        while True:  # each cap lets the fit get a little further
            resource.setrlimit(resource.RLIMIT_AS, (cap + failures * 2**17, limits[1]))
            try:
                model.fit(X)
                break
            except MemoryError:
                failures += 1
            finally:
                resource.setrlimit(resource.RLIMIT_AS, limits)
            assert pickle.dumps(model) == before
        print(failures > 5, model.inertia_ == KMeans(**model.get_params()).fit(X).inertia_)
    """
    assert python(code) == "True True"


@reads_memory_use
@pytest.mark.parametrize("fits", [400, pytest.param(10_000, marks=pytest.mark.heavy)])
def test_fits_leave_no_memory_behind(python, fits):
    code = f"""
        import contextlib, gc, itertools, sys, warnings
        import numpy as np, scipy.sparse
        from fastkm import KMeans

        X = np.random.default_rng(0).random((1100, 24), np.float32)
        tables = [X, X[:50, :1], X[:99].astype(float), scipy.sparse.csr_array(X[:99]), X * np.nan]
        cases = itertools.product(tables, ["lloyd", "auto", "fast"], ["euclidean", "cosine"])
        cases = itertools.cycle(cases)
        warnings.simplefilter("ignore")  # one column has too few directions

        def held_after(fits):
            for X, algorithm, metric in itertools.islice(cases, fits):
                model = KMeans(4, algorithm=algorithm, metric=metric, max_iter=3, random_state=0)
                with contextlib.suppress(ValueError):
                    model.fit(X).transform(X), model.predict(X), model.score(X)
            gc.collect()
            with open("/proc/self/statm") as file:
                return np.array([int(file.read().split()[1]) * 4096, sys.getallocatedblocks()])

        before = held_after(200)
        print(*held_after({fits}) - before)
    """
    resident_bytes, objects = map(int, python(code).split())
    assert resident_bytes < 2**20
    assert objects < 400


def test_64_threads_give_the_result_of_one(algorithm, rng):
    X = rng.random((40_000, 32), np.float32) + np.arange(40_000, dtype=np.float32)[:, None] % 9
    one, many = (
        KMeans(24, algorithm=algorithm, max_iter=5, random_state=0, n_threads=threads).fit(X)
        for threads in (1, 64)
    )
    assert_array_equal(many.cluster_centers_, one.cluster_centers_)
    assert_array_equal(many.labels_, one.labels_)
    assert many.inertia_ == one.inertia_


def test_many_threads_may_share_one_model(rng):
    X = rng.random((8000, 32), np.float32)
    model = KMeans.from_centers(X[:70], n_threads=2)
    labels, distances = reference.nearest(X, X[:70]), model.transform(X)

    def use(start):
        rows = slice(start, start + [1, 7, 300, 7000][start % 4])  # each size takes its own path
        assert_array_equal(model.predict(X[rows]), labels[rows])
        assert_allclose(model.transform(X[rows]), distances[rows], rtol=1e-5)

    with ThreadPoolExecutor(32) as pool:
        list(pool.map(use, range(256)))
