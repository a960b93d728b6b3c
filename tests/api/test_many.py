"""fit_many gives each table the fit that it would get alone."""

import pickle

import numpy as np
import pandas as pd
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from fastkm import ConvergenceWarning, KMeans, fit_many


def columns(X, width):
    return X.reshape(len(X), -1, width).transpose(1, 0, 2)


def test_each_table_of_a_strided_stack_is_described(build, algorithm, rng):
    tables = columns(rng.integers(9, size=(200, 12)) + 1e6, 3)
    models = pickle.loads(pickle.dumps(fit_many(tables, 5, algorithm=algorithm, random_state=0)))
    assert models.cluster_centers_.shape == (4, 5, 3)
    for i, model in enumerate(models):
        reference.assert_describes(model, tables[i])
        assert model.inertia_ == models.inertia_[i]
    for size in 1, 8, 200:
        assert_array_equal(models.predict(tables[:, :size]), models.labels_[:, :size])


def test_a_result_ignores_the_other_tables_and_the_threads(rng):
    tables = rng.normal(size=(8, 9000, 8)).astype("f")
    first = fit_many(tables, 60, algorithm="fast", random_state=1, n_threads=1)
    tables[::2] *= 3
    second = fit_many(tables[:6], 60, algorithm="fast", random_state=1, n_threads=3)
    assert_array_equal(first.cluster_centers_[1:6:2], second.cluster_centers_[1::2])


@pytest.mark.parametrize("shape", [(90,), (6, 90)])
def test_weighted_columns_are_solved_exactly(rng, shape):
    tables, weights = rng.normal(size=(6, 90, 1)), rng.random(shape)
    pairs = zip(tables, np.broadcast_to(weights, (6, 90)), strict=True)
    expected = [KMeans(8).fit(X, sample_weight=w).inertia_ for X, w in pairs]
    assert_allclose(fit_many(tables, 8, sample_weight=weights).inertia_, expected)


def test_tables_may_differ_in_length_and_have_centres_of_their_own(rng):
    tables = [rng.normal(size=(n, 2)) for n in (9, 40, 3)]
    models = fit_many(tables, 3, init=[X[:3] for X in tables])
    assert [len(labels) for labels in models.predict(tables)] == [9, 40, 3]
    assert_array_equal(models.labels_[1], KMeans(3, init=tables[1][:3]).fit(tables[1]).labels_)


def test_predict_follows_edited_centres():
    tables = np.array([[[0.0], [9]]])
    models = fit_many(tables, 2)
    models.cluster_centers_[0] = [[9], [0]]
    assert models.predict(tables).tolist() == [[1, 0]]


@pytest.mark.parametrize(
    ("second", "cause"),
    [
        ([[0, 1]], "In table 1, n_samples=1 should be >= n_clusters=2"),
        ([[0, 1], [2, np.nan]], "In table 1, X contains NaN in row 1, column 1"),
        ([[0], [1]], "In table 1, it has 1 columns, but table 0 has 2"),
    ],
)
def test_a_bad_table_is_named(second, cause):
    with pytest.raises(ValueError, match=cause):
        fit_many([np.eye(2), second], 2)


def test_one_warning_covers_all_tables_with_too_few_distinct_rows(capfd):
    with pytest.warns(ConvergenceWarning, match="Table 1 .* 2 of 3") as caught:
        fit_many([np.eye(2), np.ones((2, 2)), np.ones((5, 2))], 2, verbose=1)
    assert len(caught) == 1
    assert "3/3" in capfd.readouterr().err


@pytest.mark.parametrize("d", [1, 2, 7])
@pytest.mark.parametrize("dtype", ["f", "d"])
def test_small_tables_ignore_their_neighbours_scale_weights_and_length(build, rng, d, dtype):
    tables = [rng.normal(size=(n, d)).astype(dtype) for n in rng.integers(20, 200, 12)]
    weights = [rng.random(len(X)) if i % 3 else None for i, X in enumerate(tables)]
    first = fit_many(tables, 4, sample_weight=weights, random_state=1, n_threads=1)
    for i in range(0, 12, 2):
        tables[i] = (rng.normal(size=(50, d)) * 1e4 + 1e9).astype(dtype)
        weights[i] = rng.random(50) * 1e12
    second = fit_many(tables, 4, sample_weight=weights, random_state=1, n_threads=3)
    for i in range(1, 12, 2):
        assert_array_equal(first[i].cluster_centers_, second[i].cluster_centers_)
        assert_array_equal(first[i].labels_, second[i].labels_)
        assert first[i].history_.tolist() == second[i].history_.tolist()
    for model, X, w in zip(second, tables, weights, strict=True):
        reference.assert_describes(model, X, w)
        assert model.converged_
        assert len(model.history_) == model.n_iter_
        assert model.distortion_ == pytest.approx(
            model.inertia_ / (len(X) if w is None else w.sum())
        )


def test_grouped_frames_are_refused_with_advice():
    with pytest.raises(TypeError, match="for _, g in groups"):
        fit_many(pd.DataFrame({"key": [0, 0], "x": [1, 2]}).groupby("key"), 2)


def test_tables_may_be_given_centres_of_their_own_number(rng):
    models, X = fit_many(rng.normal(size=(2, 20, 2)), 3), rng.normal(size=(2, 8, 2))
    ragged = np.array([models.cluster_centers_[0], models.cluster_centers_[1, :2]], object)
    models.cluster_centers_ = ragged
    assert_array_equal(
        models.predict(X), [reference.nearest(*each) for each in zip(X, ragged, strict=True)]
    )


def test_a_model_shares_no_array_with_the_stack(rng):
    models = fit_many(rng.normal(size=(2, 20, 2)), 3)
    for each in vars(models[1]).values():
        if isinstance(each, np.ndarray):
            each[:] = 0
    assert models[1].cluster_sizes_.all()
    assert models[1].history_.all()


@pytest.mark.parametrize("centers", [None, 1.0, np.zeros((3, 3, 2))])
def test_centres_that_are_not_one_set_a_table_are_refused_by_name(rng, centers):
    models = fit_many(tables := rng.normal(size=(2, 20, 2)), 3)
    models.cluster_centers_ = centers
    with pytest.raises(ValueError, match="must hold the centres of 2 tables"):
        models.predict(tables)
