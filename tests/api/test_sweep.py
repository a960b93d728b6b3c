"""The curve, the models on it, and the arguments of `sweep`."""

import itertools
import pickle
import tracemalloc

import numpy as np
import pytest
from sklearn.cluster import KMeans as Peer

from fastkm import KMeans, sweep


def noise(n, d, seed=0):
    return np.random.default_rng(seed).normal(size=(n, d))


@pytest.mark.parametrize("algorithm", ["auto", "fast", "best", "lloyd"])
@pytest.mark.parametrize(("n", "dtype"), [(300, np.float64), (20_000, np.float32)])
def test_each_model_describes_all_rows(algorithm, n, dtype):
    X, weights = noise(n, 3).astype(dtype), np.random.default_rng(1).random(n)
    result = sweep(X, [7, 2, 1, 7, 3], sample_weight=weights, algorithm=algorithm, random_state=0)
    assert list(result) == result.ks.tolist() == [1, 2, 3, 7]
    for k, distortion in zip(result.ks, result.distortions, strict=True):
        model = result[k]
        squares = ((X[:, None].astype(float) - model.cluster_centers_) ** 2).sum(axis=2)
        assert type(model) is KMeans
        assert (model.n_clusters, model.algorithm) == (k, algorithm)
        assert model.cluster_centers_.dtype == dtype
        assert (np.diff(model.cluster_centers_[:, 0]) >= 0).all()
        assert distortion == pytest.approx(np.average(squares.min(axis=1), weights=weights))
        np.testing.assert_array_equal(model.cluster_sizes_, np.bincount(squares.argmin(axis=1)))
        np.testing.assert_array_equal(model.labels_, squares.argmin(axis=1))


@pytest.mark.parametrize("shape", [(40, 2), (60, 400), (1500, 100), (12_000, 60)])
def test_distortion_never_rises(shape):
    result = sweep(noise(*shape), range(1, 41), random_state=0)
    assert (np.diff(result.distortions) < 0).all()


def test_distortion_is_as_low_as_a_loop_of_fits():
    X = noise(2000, 2) + np.random.default_rng(1).integers(0, 4, (2000, 2)) * 5
    result = sweep(X, range(1, 21), random_state=0)
    loop = [Peer(k, random_state=0).fit(X).inertia_ / len(X) for k in result]
    assert np.log(result.distortions / loop).mean() <= 0


def test_a_few_far_rows_that_a_sample_would_miss_get_their_cluster():
    X = noise(200_000, 2)
    X[[5, 77_777]] += 1e4
    result = sweep(X, range(1, 6), random_state=0)
    assert result[2].cluster_sizes_.tolist() == [len(X) - 2, 2]


def test_one_column_is_solved_exactly():
    X = noise(500, 1)
    result = sweep(X, range(1, 13), random_state=0)
    np.testing.assert_allclose(result.distortions, [KMeans(k).fit(X).distortion_ for k in result])


def test_more_clusters_than_distinct_rows_warns():
    X = noise(3, 2).repeat(10, axis=0)
    with pytest.warns(UserWarning, match="distinct") as caught:
        result = sweep(X, range(1, 7), random_state=0)
    assert len(caught) == 1
    assert result.distortions[2:].tolist() == [0] * 4
    assert result.best_k == 3


def test_one_seed_gives_one_result_on_any_number_of_threads():
    X = noise(30_000, 8)
    one, three = (sweep(X, range(1, 9), random_state=5, n_threads=n) for n in (1, 3))
    np.testing.assert_array_equal(one.scores, three.scores)
    for k in one:
        np.testing.assert_array_equal(one[k].cluster_centers_, three[k].cluster_centers_)


def test_a_callable_init_starts_a_fit_for_each_k():
    seen = []

    def first_rows(X, k, random_state):
        seen.append(k)
        return X[:k]

    sweep(noise(100, 2), [2, 4], init=first_rows, n_init=2)
    assert seen == [2, 2, 4, 4]


def test_memory_does_not_grow_with_the_number_of_k():
    X, peaks = noise(400_000, 2), []
    for first in (21, 1):
        tracemalloc.start()
        sweep(X, range(first, 25), random_state=0, n_threads=1)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 8 * len(X)


def test_labels_of_many_rows_and_centres_are_kept_for_every_k():
    X = noise(70_000, 6)
    result = sweep(X, [1, 2, 40, 300], algorithm="fast", random_state=0)
    for k in result:
        np.testing.assert_array_equal(result[k].labels_, result[k].predict(X), strict=True)


def test_the_input_is_unchanged():
    X, weights = noise(200, 2).round(), np.ones(200)
    X.flags.writeable = weights.flags.writeable = False
    sweep(X, range(1, 6), sample_weight=weights)
    np.testing.assert_array_equal(X, noise(200, 2).round())


def test_a_result_survives_pickling():
    result = sweep(noise(100, 2), range(1, 6), random_state=0)
    assert str(pickle.loads(pickle.dumps(result))) == str(result)


def test_verbose_shows_progress(capsys):
    sweep(noise(100, 2), range(1, 6))
    assert capsys.readouterr() == ("", "")
    sweep(noise(100, 2), range(1, 6), verbose=1)
    assert "sweep" in capsys.readouterr().err


def test_looking_up_a_missing_k_says_why():
    result = sweep(noise(200, 2), range(1, 6), random_state=0)
    with pytest.raises(KeyError, match="K = 9 was not swept"):
        result[9]
    with pytest.raises(KeyError, match="No structure"):
        result[result.best_k]


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"ks": 5}, TypeError, "ks must hold"),
        ({"ks": []}, ValueError, "ks is empty"),
        ({"ks": [0, 1]}, ValueError, "at least 1"),
        ({"ks": [2.5]}, ValueError, "must be an integer"),
        ({"ks": [2, 31]}, ValueError, "n_samples=30"),
        ({"ks": range(1, 10**12)}, ValueError, "at most"),
        ({"ks": itertools.count(1)}, ValueError, "n_samples=30"),
        ({"n_init": 10**12}, ValueError, "n_init must be at most"),
        ({"tol": 10**5000}, ValueError, "tol must be"),
        ({"criterion": "knee"}, ValueError, "criterion must be one of"),
        ({"n_clusters": 3}, TypeError, "as ks"),
        ({"init": np.zeros((2, 2))}, ValueError, "one K only"),
        ({"colour": 1}, TypeError, "colour"),
        ({"sample_weight": -np.ones(30)}, ValueError, "negative"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        sweep(noise(30, 2), **arguments)


@pytest.mark.parametrize("n", [50, 50_000])
def test_nan_is_reported_with_its_place(n):
    X = noise(n, 2)
    X[17, 1] = np.nan
    with pytest.raises(ValueError, match="NaN in row 17, column 1"):
        sweep(X)
