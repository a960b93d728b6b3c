"""A read-only file is fitted where it lies."""

import tracemalloc

import numpy as np
import pytest
import reference
from numpy.testing import assert_array_equal

from fastkm import KMeans, sweep
from fastkm._algorithms import presets
from fastkm._algorithms.plan import Request, Traits, make_plan
from fastkm._engine import local


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("memmap") / "rows.npy"
    X = rng.standard_normal((100_000, 256), np.float32)
    X[:, :3] += 30 * np.eye(3)[rng.integers(3, size=len(X))]
    np.save(path, X)
    return np.load(path, mmap_mode="r")


def peak_of(call):
    tracemalloc.start()
    try:
        return call(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_a_fit_adds_only_the_part_for_each_row_and_a_sample(file, algorithm, metric):
    params = {"algorithm": algorithm, "metric": metric, "max_iter": 3, "random_state": 0}
    model, peak = peak_of(lambda: KMeans(3, **params).fit(file))
    sampled = presets.PRESETS["best" if algorithm == "best" else "auto"].sample_size(len(file), 3)
    assert peak < 48 * len(file) + 2 * sampled * file[0].nbytes
    assert_array_equal(model.labels_, model.predict(np.asarray(file)))


def test_passes_neither_code_the_rows_nor_visit_them_out_of_order(file, pruner, monkeypatch):
    X, params = file[:20_000], {"init": file[:64], "max_iter": 3}
    expected = KMeans(64, **params).fit(np.array(X))
    monkeypatch.setattr(local, "form_groups", lambda *_: pytest.fail("scattered reads"))
    model, peak = peak_of(lambda: KMeans(64, **params).fit(X))
    assert peak < X.nbytes / 5
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    assert_array_equal(model.labels_[:999], reference.nearest(X[:999], model.cluster_centers_))


def test_a_sweep_reads_a_file(file):
    assert sweep(file[:, :8], range(1, 6), random_state=0).best_k == 3


@pytest.mark.parametrize("algorithm", ["fast", "auto", "best"])
def test_samples_stop_growing_with_the_rows(algorithm):
    plans = [make_plan(Request(64, algorithm), Traits(n, 32, "disk")) for n in (10**9, 10**12)]
    assert plans[0] == plans[1]
    assert max(getattr(step, "size", 0) for step in plans[0].steps) in range(1, 4096 * 64 + 1)
