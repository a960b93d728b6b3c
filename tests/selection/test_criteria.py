"""Each criterion against its definition."""

import numpy as np
import pytest
from scipy.stats import norm
from sklearn.metrics import calinski_harabasz_score, silhouette_score

from fastkm import sweep
from fastkm._selection import criteria

RNG = np.random.default_rng(0)
X = RNG.normal(size=(240, 3)) + np.repeat(np.eye(4, 3) * 9, 60, axis=0)
KS = range(1, 9)


def scored(criterion, rows=X, ks=KS, **params):
    return sweep(rows, ks, criterion=criterion, random_state=0, **params)


@pytest.mark.parametrize("criterion", criteria.BY_NAME)
def test_each_criterion_finds_plain_clusters(criterion):
    result = scored(criterion)
    assert (result.best_k, result.verdict, result.criterion) == (4, "found", criterion)
    assert not {3, 4, 5} & set(result.runners_up)  # neighbours on a slope are no alternatives


def test_runners_up_are_the_other_peaks():
    scores = np.array([0, 3, 2, 8, 9, 8.5, 1, 4, 0])
    assert criteria.highest("test", list(range(1, 10)), scores).runners_up == (8, 2)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("criterion", "reference"),
    [("silhouette", silhouette_score), ("calinski_harabasz", calinski_harabasz_score)],
)
def test_scores_equal_scikit_learns_on_repeated_rows(criterion, reference, weighted):
    rows = np.vstack([X, [[90, 90, 90]]])  # a cluster of one
    counts = 1 - (np.arange(len(rows)) % 3 == 1) + (np.arange(len(rows)) % 3 == 2) * 2
    result = scored(criterion, rows, sample_weight=counts if weighted else None, tol=0)
    rows = rows.repeat(counts if weighted else 1, axis=0)
    expected = [reference(rows, result[k].predict(rows)) for k in KS[1:]]
    assert np.isnan(result.scores[0])
    np.testing.assert_allclose(result.scores[1:], expected, rtol=1e-7)


def test_a_sampled_silhouette_is_close_to_the_exact_one(monkeypatch):
    exact = scored("silhouette").scores
    monkeypatch.setattr(criteria, "SILHOUETTE_ROWS", 160)
    sampled = scored("silhouette").scores
    assert 0 < np.nanmax(np.abs(sampled - exact)) < 0.08


def test_bic_is_the_penalised_likelihood():
    result, (n, d), k = scored("bic"), X.shape, 4
    labels = result[k].predict(X)
    deviation = np.sqrt(result[k].inertia_ / (d * (n - k)))
    likelihood = norm.logpdf(X, result[k].cluster_centers_[labels], deviation).sum()
    likelihood += np.log(np.bincount(labels)[labels] / n).sum()
    assert result.scores[k - 1] == pytest.approx(likelihood - k * (d + 1) / 2 * np.log(n))


@pytest.mark.parametrize("criterion", ["bic", "gap"])
def test_a_single_gaussian_has_no_structure(criterion):
    result = scored(criterion, np.random.default_rng(1).normal(size=(500, 4)))
    assert (result.best_k, result.verdict) == (None, "no structure")


@pytest.mark.parametrize("criterion", criteria.BY_NAME)
def test_the_scale_of_fractional_weights_does_not_matter(criterion):
    weights = np.random.default_rng(1).uniform(0.5, 1, len(X))
    small, large = (scored(criterion, sample_weight=weights * scale) for scale in (2**-20, 4))
    np.testing.assert_allclose(small.scores, large.scores)


@pytest.mark.filterwarnings("ignore:Number of distinct")
@pytest.mark.parametrize("criterion", criteria.BY_NAME)
@pytest.mark.parametrize("rows", [X[:1], X[:5], np.ones((9, 2)), X[::60].repeat(3, axis=0)])
def test_degenerate_data_gets_a_consistent_verdict(criterion, rows):
    result = sweep(rows, criterion=criterion, random_state=0)
    assert (result.best_k in result) == (result.verdict == "found")


def test_a_callable_scores_each_model_on_the_callers_data():
    def near_six(model, rows):
        assert rows is X
        return np.nan if model.n_clusters == 1 else -abs(len(model.cluster_centers_) - 6)

    result = scored(near_six)
    assert (result.best_k, result.criterion) == (6, "near_six")
    np.testing.assert_array_equal(result.scores, [np.nan, -4, -3, -2, -1, 0, -1, -2])


def test_a_best_score_at_the_end_of_the_range_is_flagged():
    result = scored(lambda model, rows: model.score(rows), ks=[3, 5])
    assert (result.best_k, result.is_clear) == (5, False)
    assert "a larger K may score higher" in result.explanation


def test_a_callable_must_return_a_number():
    with pytest.raises(TypeError, match="must return a number, but gave a str for K = 1"):
        scored(lambda model, rows: "3")


def test_a_criterion_that_is_never_defined_is_refused():
    with pytest.raises(ValueError, match="NaN for every K"):
        sweep(np.eye(5), range(1, 4), criterion=lambda model, X: np.nan)
