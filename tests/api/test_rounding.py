"""Rounding never shows: not in a centre's range, a count of directions, or a processor's mode."""

import platform
import shutil
import subprocess

import dask.array as da
import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from fastkm import ConvergenceWarning, KMeans, sweep

KINDS = [np.array, scipy.sparse.csr_array, da.from_array]


def shares(rng, n, dtype="d"):
    """Mostly zeros, and none above 0.7."""
    return np.minimum(rng.random((n, 12)) * (rng.random((n, 12)) < 0.1), 0.7).astype(dtype)


def assert_within(centers, X):
    assert 0 <= centers.min() <= centers.max() <= X.max()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", "df")
def test_centres_stay_within_the_range_of_the_rows(algorithm, kind, dtype, rng):
    X = shares(rng, 2500, dtype)
    for params in {}, {"max_iter": 2}:
        model = KMeans(30, algorithm=algorithm, random_state=0, **params).fit(kind(X))
        assert_within(model.cluster_centers_, X)


@pytest.mark.parametrize("kind", KINDS)
def test_a_value_that_all_its_rows_share_is_the_centres_too(kind, build, rng):
    X, weights = shares(rng, 1000), rng.lognormal(0, 3, 1000)
    model = KMeans(30, tol=0, random_state=0).fit(kind(X), sample_weight=weights)
    labels = np.asarray(model.labels_)
    for k, center in enumerate(model.cluster_centers_):
        shared = np.ptp(X[labels == k], axis=0) == 0
        assert_array_equal(center[shared], X[labels == k][0, shared])


def test_streams_sweeps_and_two_levels_stay_in_range(rng):
    X, stream = shares(rng, 20_000), KMeans(30, random_state=0)
    for chunk in np.split(X, 40):
        assert_within(stream.partial_fit(chunk).cluster_centers_, X)
    assert_within(KMeans(600, algorithm="fast", random_state=0).fit(X).cluster_centers_, X)
    for algorithm in "auto", "fast":
        result = sweep(X, range(1, 25), algorithm=algorithm, random_state=0)
        assert_within(np.vstack([result[k].cluster_centers_ for k in result]), X)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", "df")
@pytest.mark.parametrize("k", [30, 60])
def test_cosine_converges_with_fewer_directions_than_clusters(algorithm, kind, dtype, k, rng):
    X = rng.integers(1, 4, (3000, 3)) * rng.integers(1, 30, (3000, 1))  # 25 directions
    model = KMeans(k, metric="cosine", algorithm=algorithm, random_state=0)
    with pytest.warns(ConvergenceWarning, match=r"distinct clusters \(25\)"):
        model.fit(kind(X.astype(dtype)))
    assert model.n_iter_ <= 3
    assert model.converged_ or algorithm == "fast"


@pytest.mark.parametrize("kind", KINDS)
def test_a_distance_beyond_float32_is_refused_with_advice_that_works(kind, build, rng):
    X = rng.normal(size=(200, 3)).astype(np.float32)
    X[:5] = np.finfo(np.float32).min
    model = KMeans(3, random_state=0).fit(X)
    with pytest.raises(ValueError, match="convert X to float64"):
        np.asarray(model.transform(kind(X)))
    assert np.isfinite(model.transform(X.astype(np.float64))).all()


@pytest.mark.skipif(platform.machine() != "x86_64" or not shutil.which("cc"), reason="needs SSE")
def test_results_are_the_same_where_the_processor_flushes_denormals(python, build, tmp_path):
    (tmp_path / "mode.c").write_text(
        "#include <xmmintrin.h>\n"
        "int flush(void) { int old = _mm_getcsr(); _mm_setcsr(old | 0x8040); return old & 0x8040; }"
    )
    subprocess.run(["cc", "-shared", "-fPIC", "mode.c", "-o", "mode.so"], cwd=tmp_path, check=True)
    code = f"""
        import ctypes, numpy as np
        from fastkm import KMeans
        noise = np.random.default_rng(0).normal(size=(30_000, 8))
        tables = (noise * 2e-4).astype("e"), (noise * 1e-40).astype("f")
        def results(threads):
            for X in tables:
                for metric in "euclidean", "cosine":
                    model = KMeans(16, max_iter=3, metric=metric, random_state=0, n_threads=threads)
                    yield model.fit(X).labels_.tolist(), model.predict(X[:50]).tolist()
        flush, before = ctypes.CDLL({str(tmp_path / "mode.so")!r}).flush, list(results(1))
        flush()
        print(list(results(2)) == before, hex(flush()))
    """
    assert python(code, FASTKM_BUILD=build) == "True 0x8040"
