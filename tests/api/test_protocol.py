"""Code written for scikit-learn's KMeans runs on this one."""

import inspect
import pickle
import re
import typing
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.base import clone, is_clusterer
from sklearn.exceptions import ConvergenceWarning, NotFittedError, UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks as checks
from sklearn.utils.validation import check_is_fitted

import fastkm
from fastkm import KMeans

X = np.random.default_rng(0).normal(size=(90, 3)) + np.arange(90)[:, None] % 3 * 9
FRAME = pd.DataFrame(X, np.arange(90) + 100, list("abc"))
WEIGHTS = np.arange(90.0)
# A weighted row and its repeats are drawn differently. scikit-learn's KMeans fails these too.
UNEQUAL = {f"check_sample_weight_equivalence_on_{kind}_data": "" for kind in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore")
def test_check_estimator():
    results = checks.check_estimator(KMeans(3), expected_failed_checks=UNEQUAL)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.filterwarnings("ignore:X (has|does not have valid) feature names")
@pytest.mark.parametrize(
    "check",
    [
        checks.check_clustering,
        partial(checks.check_clustering, readonly_memmap=True),
        checks.check_clusterer_compute_labels_predict,
        checks.check_estimators_partial_fit_n_features,
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_output_transform_pandas,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_checks_that_check_estimator_leaves_out(check):
    check("KMeans", KMeans(3))


def test_a_clone_keeps_settings_and_forgets_the_fit():
    model = KMeans(3, init=X[:3]).set_output(transform="polars").set_fit_request(sample_weight="w")
    cloned = clone(model.partial_fit(X))
    assert is_clusterer(cloned)
    assert cloned.init is not model.init
    assert cloned.get_metadata_routing().fit.requests == {"sample_weight": "w"}
    with pytest.raises(NotFittedError):
        check_is_fitted(cloned)
    assert isinstance(cloned.fit_transform(X), pl.DataFrame)
    assert b"sklearn." not in pickle.dumps(cloned)


def test_a_pipeline_gives_named_frames():
    pipeline = make_pipeline(StandardScaler(), KMeans(2)).set_output(transform="pandas")
    distances = pipeline.fit_transform(FRAME)
    assert list(distances) == list(pipeline.get_feature_names_out()) == ["kmeans0", "kmeans1"]
    assert distances.index.equals(FRAME.index)
    assert_array_equal(pipeline.predict(FRAME), distances.to_numpy().argmin(axis=1))


def test_a_grid_search_runs_on_worker_processes():
    pipeline = make_pipeline(StandardScaler(), KMeans(random_state=0))
    grid = {"kmeans__n_clusters": [2, 3]}
    serial, parallel = (GridSearchCV(pipeline, grid, n_jobs=n).fit(FRAME) for n in (1, 2))
    assert parallel.best_params_ == {"kmeans__n_clusters": 3}
    assert parallel.best_score_ == serial.best_score_


def test_weights_are_routed_unless_refused():
    expected = KMeans(3, random_state=0).fit(X, sample_weight=WEIGHTS)
    with sklearn.config_context(enable_metadata_routing=True):
        model = KMeans(3, random_state=0)
        assert make_pipeline(model).fit(X, sample_weight=WEIGHTS)[0].inertia_ == expected.inertia_
        with (
            sklearn.config_context(enable_metadata_auto_requests=False),
            pytest.raises(UnsetMetadataPassedError),
        ):
            make_pipeline(model).fit(X, sample_weight=WEIGHTS)
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(KMeans(3).set_fit_request(sample_weight=None)).fit(
                X, sample_weight=WEIGHTS
            )
        model.set_fit_request(sample_weight=True).set_score_request(sample_weight="importance")
        for method in "fit", "fit_predict", "fit_transform":
            getattr(make_pipeline(model), method)(X, sample_weight=WEIGHTS)
            assert model.inertia_ == expected.inertia_
        params, everything = {"sample_weight": WEIGHTS, "importance": WEIGHTS**2}, np.arange(90)
        scores = cross_validate(model, X, cv=[(everything, everything)], params=params)
    assert scores["test_score"].tolist() == [expected.score(X, sample_weight=WEIGHTS**2)]


def test_bad_requests_and_outputs_are_refused():
    with pytest.raises(ValueError, match="sample_weight must be"):
        KMeans().set_partial_fit_request(sample_weight="two words")
    with pytest.raises(ValueError, match="transform must be"):
        KMeans().set_output(transform="arrow")


def test_errors_and_warnings_are_scikit_learns_own():
    for method in KMeans().predict, KMeans().transform, KMeans().score:
        with pytest.raises(NotFittedError):
            method(X)
    with pytest.warns(ConvergenceWarning, match="distinct clusters") as caught:
        KMeans(2).fit(np.ones((4, 2)))
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        assert KMeans(2).fit(np.ones((4, 2))).inertia_ == 0


@pytest.mark.parametrize("name", ["NotFittedError", "fastkm.NotFittedError"])
def test_a_lazy_import_of_scikit_learn_catches_the_error(python, name):
    code = f"""
        import pickle, fastkm
        lazy from sklearn.exceptions import NotFittedError
        try:
            fastkm.KMeans().predict([[1]])
        except {name} as error:
            print(type(pickle.loads(pickle.dumps(error))) is type(error))
    """
    assert python(code) == "True"


@pytest.mark.parametrize(
    "call",
    [
        lambda rows: KMeans(2).fit_transform(rows),
        lambda rows: fastkm.k_means(rows, 2),
        lambda rows: fastkm.sweep(rows, [2]),
    ],
)
def test_warnings_point_at_the_callers_line(call):
    with pytest.warns(fastkm.ConvergenceWarning) as caught:
        call(np.ones((4, 2)))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("name", fastkm.__all__)
def test_public_names_can_be_inspected(name):
    public = getattr(fastkm, name)
    assert re.search(f"(class|def) {name}", inspect.getsource(public))
    for _, method in inspect.getmembers(public, inspect.isfunction):
        typing.get_type_hints(method)
    typing.get_type_hints(public)


def test_notebooks_show_the_diagram():
    pipeline = make_pipeline(StandardScaler(), KMeans(3)).fit(X)
    for shown in pipeline, pipeline[-1]:
        assert "KMeans(n_clusters=3)" in shown._repr_mimebundle_()["text/html"]
    with sklearn.config_context(display="text"):
        assert KMeans(3)._repr_mimebundle_() == {"text/plain": "KMeans(n_clusters=3)"}


def test_a_subclass_may_have_its_own_parameters():
    class Palette(KMeans):
        def __init__(self, colors=4, **others):
            super().__init__(colors, **others)
            self.colors = colors

    assert repr(clone(Palette(2))) == "Palette(colors=2)"
    assert clone(Palette(2)).fit(X).get_feature_names_out().tolist() == ["palette0", "palette1"]


def test_nothing_that_a_user_calls_loads_scikit_learn(python):
    code = """
        import sys, pickle, pandas, fastkm
        model = fastkm.KMeans(2).set_output(transform="pandas").set_fit_request(sample_weight=True)
        try:
            model.predict([[1]])
        except ValueError as error:
            print(type(error).__name__)
        X = pandas.DataFrame({"a": [1, 2, 9]})
        pickle.loads(pickle.dumps(model.fit(X).partial_fit(X))).transform(X)
        print(*model._repr_mimebundle_(), "sklearn" in sys.modules)
    """
    assert python(code).split() == ["NotFittedError", "text/plain", "False"]
