"""At the ends of the float range, a result is right or the input is refused."""

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose

from fastkm import KMeans, kmeans_plusplus, sweep

PAIRS = np.array([[0.0], [1], [10], [11]])


def unless_refused(call, *args, **kwargs):
    """The result, or None where the error says to rescale."""
    try:
        return call(*args, **kwargs)
    except ValueError as error:
        if "rescale" not in str(error):
            raise
        return None


@pytest.mark.parametrize("power", [-320, -170, -150, -130, 140, 152, 160, 307])
def test_a_fit_at_any_scale_is_true_or_refused(algorithm, power):
    X = PAIRS * 10.0**power
    model = unless_refused(KMeans(2, algorithm=algorithm, random_state=0).fit, X)
    assert model or not -135 < power < 145
    if model:
        assert_allclose(model.cluster_centers_, X.reshape(2, 2).mean(axis=1, keepdims=True))
        reference.assert_describes(model, X)


def test_a_huge_constant_column_is_harmless_or_refused():
    X = np.column_stack([PAIRS, np.full(4, 1e305)])
    model = unless_refused(KMeans(2, random_state=0).fit, X)
    assert model is None or model.score(X) == -1


def test_float32_is_fitted_up_to_its_largest_value(algorithm, build):
    X = ((PAIRS - 5.5) * 6e37).astype(np.float32)
    model = KMeans(2, algorithm=algorithm, random_state=0).fit(X)
    assert model.labels_.tolist() == [0, 0, 1, 1]
    reference.assert_describes(model, X)


def test_float32_may_hold_its_very_ends(algorithm, rng):
    X = rng.choice([-1, 1, 0.9], (3000, 4)).astype(np.float32) * np.finfo(np.float32).max
    for k in (2, 9, 30):
        reference.assert_describes(KMeans(k, algorithm=algorithm, random_state=0).fit(X), X)


def test_a_sweep_finds_groups_at_the_ends_of_float32(rng):
    X = rng.choice([-1, 1], (200, 1)) * rng.uniform(0.9, 1, (200, 2)) * np.finfo(np.float32).max
    assert sweep(X.astype(np.float32), random_state=0).best_k == 2


def test_seeds_among_tiny_rows_are_distinct_or_refused():
    result = unless_refused(kmeans_plusplus, PAIRS * 1e-170, 3, random_state=0)
    assert result is None or len(set(result[1])) == 3


def test_small_weights_on_small_rows_give_a_true_distortion_or_are_refused():
    model = unless_refused(KMeans(2, random_state=0).fit, PAIRS * 1e-120, sample_weight=1e-100)
    assert model is None or model.distortion_ == pytest.approx(0.25e-240, abs=0)


def test_a_cluster_of_subnormal_weight_is_fitted(python):
    code = """
        import faulthandler
        from fastkm import KMeans

        faulthandler.dump_traceback_later(5, exit=True)  # a wrong review of the sums never ends
        model = KMeans(2, init=[[0], [10]])
        model.fit([[0], [1], [10], [11]], sample_weight=[1, 1, 1e-310, 1e-310])
        print(model.cluster_centers_.ravel().round(6))
    """
    assert python(code) == "[ 0.5 10.5]"


@pytest.mark.parametrize("value", [10**400, np.complex128(1j)], ids=["huge", "complex"])
def test_an_object_that_is_no_float64_is_located(value):
    with pytest.raises((ValueError, TypeError), match="row 1, column 0"):
        KMeans(1).fit(np.array([[1], [value]], dtype=object))


def test_a_verbose_that_is_no_number_is_named():
    with pytest.raises((ValueError, TypeError), match="verbose"):
        KMeans(1, verbose="yes").fit(PAIRS)


@pytest.mark.parametrize("seed", range(5))
def test_spare_centres_of_a_cosine_sweep_have_length_one(seed):
    X = np.random.default_rng(seed).normal(size=(9, 3))
    with pytest.warns(UserWarning, match="distinct"):
        result = sweep(
            X, [1, 2, 9], metric="cosine", sample_weight=np.arange(9) < 2, random_state=0
        )
    assert_allclose(np.linalg.norm(result[9].cluster_centers_, axis=1), 1)


def test_centres_too_close_to_square_are_refused():
    with pytest.raises(ValueError, match="centres differ by 1e-170"):
        KMeans.from_centers([[0], [1e-170]])
