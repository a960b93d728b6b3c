"""The textbook algorithm: its iterations, stopping rules, restarts and weights."""

import dask.array as da
import numpy as np
import pytest
import reference
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import KMeans, k_means
from fastkm._runtime import cost

quick = settings(max_examples=40, derandomize=True, database=None, deadline=None)


def fit(X, init, weights=None, **params):
    model = KMeans(len(init), init=init, **{"algorithm": "lloyd", "tol": 0, **params})
    return model.fit(X, sample_weight=weights)


@st.composite
def problems(draw):
    """Rows in general position, and some of them as centres."""
    n, d = draw(st.integers(1, 150)), draw(st.integers(1, 35))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    X = rng.normal(size=(n, d)) * 10.0 ** draw(st.integers(-30, 30))
    return X, X[: draw(st.integers(1, min(n, 15)))], rng


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16, np.uint8, np.int8])
def test_every_iteration_equals_the_reference(precision, pruner, rng, dtype):
    X = (rng.uniform(0, 127, (331, 3)) @ rng.dirichlet([0.3] * 3, 29).T).astype(dtype)
    init = X[:11].astype(np.result_type(dtype, np.float32))
    for n_iter, (centers, labels) in zip(range(1, 9), reference.lloyd(X, init), strict=False):
        model = fit(X, init, max_iter=n_iter)
        assert model.cluster_centers_.dtype == init.dtype
        assert_array_equal(model.labels_, labels)
        assert_allclose(model.cluster_centers_, centers, rtol=8 * np.finfo(init.dtype).eps)


def test_a_long_threaded_fit_equals_the_reference(build, pruner, rng):
    X, weights = rng.random((9001, 2)), rng.random(9001)
    steps = reference.lloyd(X, X[:13], weights)
    centers, labels = [next(steps) for _ in range(20)][-1]
    model = fit(X, X[:13], weights, max_iter=20, n_threads=3)
    assert_array_equal(model.labels_, labels)
    assert_allclose(model.cluster_centers_, centers, rtol=1e-12)


def test_precision_may_rise_in_the_middle_of_a_fit(build, rng, monkeypatch):
    X = rng.normal(size=(2000, 32))
    X[:, 0] += np.resize([-1e5, 1e5], 2000)
    expected = fit(X, X[:16], max_iter=6)
    monkeypatch.setattr(cost, "lowest_precision", lambda *_, **__: cost.BYTES)
    monkeypatch.setattr("fastkm._kernels.active.probe", lambda packed: 0.0)
    model = fit(X, X[:16], max_iter=6)
    assert_array_equal(model.cluster_centers_, expected.cluster_centers_)
    reference.assert_describes(model, X)


def test_zero_tol_ends_on_the_means(rng):
    X = rng.random((1500, 2))
    model = fit(X, X[:9])
    assert model.converged_
    means = reference.means(X, model.labels_, model.cluster_centers_)
    assert_allclose(model.cluster_centers_, means, rtol=1e-13)


def test_max_iter_stops_a_fit_unconverged(rng):
    X = rng.random((1500, 2))
    model = fit(X, X[:9], max_iter=3)
    assert (model.n_iter_, model.converged_) == (3, False)


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_tol_is_relative_to_the_mean_variance(rng, scale):
    X = scale * (50 + rng.random((1500, 3)) * [1, 2, 3])
    steps = reference.lloyd(X, X[:9])
    path = np.array([X[:9], *(next(steps)[0] for _ in range(20))])
    shifts = np.square(np.diff(path, axis=0)).sum(axis=(1, 2))
    model = fit(X, X[:9], tol=1e-2)
    assert model.converged_
    assert model.n_iter_ == 1 + np.argmax(shifts <= 1e-2 * X.var(axis=0).mean())


def test_restarts_keep_the_lowest_inertia(rng):
    X = rng.random((200, 2))
    starts = [X[i : i + 7] for i in range(0, 42, 7)]
    waiting = iter(starts)
    model = KMeans(7, init=lambda *_, **__: next(waiting), n_init=6, tol=0).fit(X)
    assert next(waiting, None) is None
    assert model.inertia_ == min(fit(X, start).inertia_ for start in starts)


def test_cluster_i_descends_from_given_centre_i():
    X = np.array([[0.0], [1], [10], [11], [20], [21]])
    assert KMeans(3, init=[[19], [2], [12]]).fit(X).labels_.tolist() == [1, 1, 2, 2, 0, 0]


def test_an_empty_cluster_takes_the_farthest_row_that_has_weight():
    X = np.array([[0.0], [1], [2], [9], [-50]])
    model = fit(X, [[1], [1e3]], [1, 1, 1, 1, 0])
    assert model.cluster_centers_.tolist() == [[1], [9]]


def test_k_means_returns_what_the_estimator_holds(rng):
    X, weights = rng.random((90, 3)), rng.random(90)
    model = KMeans(4, random_state=1).fit(X, sample_weight=weights)
    result = k_means(X, 4, sample_weight=weights, random_state=1, return_n_iter=True)
    np.testing.assert_equal(
        result, (model.cluster_centers_, model.labels_, model.inertia_, model.n_iter_)
    )
    assert len(k_means(X, 4)) == 3


def test_fit_predict_and_fit_transform_equal_their_two_steps(rng):
    X, weights = rng.random((90, 3)), rng.random(90) ** 4
    model = KMeans(4, random_state=1).fit(X, sample_weight=weights)
    fresh = KMeans(4, random_state=1)
    assert_array_equal(fresh.fit_predict(X, sample_weight=weights), model.labels_)
    assert_array_equal(fresh.fit_transform(X, sample_weight=weights), model.transform(X))


@quick
@given(problems())
def test_distortion_never_rises(problem):
    X, init, _ = problem
    curve = np.array([fit(X, init, max_iter=n).distortion_ for n in range(1, 7)])
    assert (curve[1:] <= curve[:-1] * (1 + 1e-12)).all()


@quick
@given(problems())
def test_weights_equal_repeated_rows(problem):
    X, init, rng = problem
    counts = rng.integers(4, size=len(X))
    counts[: len(init)] += 1
    weighted, repeated = fit(X, init, counts), fit(X.repeat(counts, axis=0), init)
    assert_array_equal(weighted.labels_.repeat(counts), repeated.labels_)
    assert_allclose(weighted.cluster_centers_, repeated.cluster_centers_, atol=1e-12 * abs(X).max())
    assert_allclose(weighted.distortion_, repeated.distortion_, rtol=1e-9)


@quick
@given(problems(), st.integers(1, 4))
def test_row_order_and_threads_change_nothing_from_given_centres(problem, threads):
    X, init, rng = problem
    order = rng.permutation(len(X))
    model, shuffled = fit(X, init), fit(X[order], init, n_threads=threads)
    assert_array_equal(shuffled.labels_, model.labels_[order])
    assert_allclose(shuffled.cluster_centers_, model.cluster_centers_, atol=1e-12 * abs(X).max())


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.csr_array, da.from_array])
@pytest.mark.parametrize("far", [1e3, 1e6, -1e12])
def test_distant_rows_do_not_end_a_fit_while_the_distortion_still_falls(rng, kind, far):
    X = rng.normal(size=(6000, 3))
    X[:60] = far
    model = fit(kind(X), X[59:67], tol=1e-4)
    assert model.converged_
    assert model.inertia_ < 1.005 * fit(X, X[59:67]).inertia_


def test_a_sentinel_costs_no_algorithm_its_quality(algorithm, rng):
    X = rng.normal(size=(20_000, 3))
    clean = KMeans(7, algorithm=algorithm, random_state=0).fit(X[200:])
    X[:200] = -9999
    assert KMeans(8, algorithm=algorithm, random_state=0).fit(X).inertia_ < 1.02 * clean.inertia_
