"""The steps of "auto", "fast" and "best", on tables large enough to be sampled."""

import re

import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from fastkm import KMeans
from fastkm._algorithms import evolution, fit, plan, presets
from fastkm._algorithms.sampling import coreset
from fastkm._data import as_rows
from fastkm._runtime.random import generator

MANY = plan.FEWEST_FOR_TWO_LEVELS
PATHS = {  # algorithm, rows and K, such that part of the rows stands in for all
    "auto": ("auto", 20_000, 6),
    "fast": ("fast", 20_000, 6),
    "best": ("best", 60_000, 6),
    "two levels": ("fast", 264 * MANY, MANY),
}


@pytest.fixture(autouse=True)
def shorter_best(monkeypatch):
    """The same recipe with less patience, which keeps these tests quick."""
    monkeypatch.setitem(
        presets.PRESETS, "best", presets.PRESETS["best"]._replace(patience=8, rounds=8)
    )


@pytest.fixture(params=PATHS)
def path(request, rng):
    """A maker of models, and overlapping groups for them."""
    algorithm, n, k = PATHS[request.param]

    def kmeans(**params):
        return KMeans(**{"n_clusters": k, "algorithm": algorithm, "random_state": 0, **params})

    return kmeans, rng.normal(size=(n, 3)) + rng.normal(0, 3, (2 * k, 3))[np.arange(n) % (2 * k)]


def on_paths(*names):
    return pytest.mark.parametrize("path", names, indirect=True)


def fitted(model):
    return {name: value for name, value in vars(model).items() if name.endswith("_")}


def assert_describes(model, X, weights=None):
    """As the reference does, which gets only some of the rows where K is large."""
    if model.n_clusters < MANY:
        return reference.assert_describes(model, X, weights)
    centers, labels = model.cluster_centers_, model.labels_
    assert_array_equal(labels, model.predict(X))
    assert_array_equal(labels[::97], reference.nearest(X[::97], centers))
    assert_array_equal(model.cluster_sizes_, np.bincount(labels, minlength=len(centers)))
    squares = np.square(X - centers[labels].astype("d")).sum(axis=1)
    assert_allclose(model.distortion_, np.average(squares, weights=weights), rtol=1e-9)


def grid_of_blobs(rng, side, rows_each, gap):
    middles = gap * np.column_stack(np.divmod(np.arange(side**2), side)).astype(float)
    return rng.normal(middles.repeat(rows_each, axis=0)), middles


def test_each_path_seeds_on_part_of_the_rows(path, monkeypatch):
    (kmeans, X), seen = path, []
    many = kmeans().n_clusters >= MANY
    owner, name = (fit, "two_level") if many else (evolution, "Evolution")
    real = getattr(owner, name)
    size = (lambda given: given[0].n) if many else (lambda given: given[1])
    monkeypatch.setattr(owner, name, lambda *given: seen.append(size(given)) or real(*given))
    kmeans().fit(X)
    assert 0 < seen[0] < len(X)


@pytest.mark.parametrize(("dtype", "offset"), [("f8", 1e9), ("f4", 1e3), ("u1", 128)])
def test_labels_and_figures_describe_all_rows(path, dtype, offset):
    kmeans, X = path
    X = (5 * X + offset).astype(dtype)
    before = X.copy()
    model = kmeans().fit(X)
    assert_describes(model, X)
    assert model.cluster_sizes_.all()
    assert (np.diff(model.cluster_centers_[:, 0]) >= -1e-6).all()
    assert_array_equal(X, before)


def test_cosine_centres_have_length_one_and_describe_the_directions(path):
    kmeans, X = path
    model = kmeans(metric="cosine").fit(X)
    assert_allclose(np.linalg.norm(model.cluster_centers_, axis=1), 1, rtol=1e-14)
    assert_describes(model, X / np.linalg.norm(X, axis=1, keepdims=True))


@pytest.mark.parametrize("weighted", [False, True])
def test_one_seed_gives_one_result_on_any_number_of_threads(path, rng, weighted):
    kmeans, X = path
    weights = rng.random(len(X)) if weighted else None
    one, *others = (fitted(kmeans(n_threads=n).fit(X, sample_weight=weights)) for n in (1, 2, 5))
    assert_equal(others, [one, one])


@pytest.mark.parametrize("weight", [None, 0])
@pytest.mark.parametrize(("value", "name"), [(np.nan, "NaN"), (-np.inf, "infinity")])
def test_one_bad_value_is_refused_wherever_it_lies(path, value, name, weight):
    """A row of weight zero is in no sample."""
    kmeans, X = path
    row = len(X) - 1234
    X[row, 2] = value
    weights = None if weight is None else np.arange(len(X)) != row
    with pytest.raises(ValueError, match=f"{name} in row {row}, column 2"):
        kmeans().fit(X, sample_weight=weights)


def test_rows_of_weight_zero_draw_no_centre(path, rng):
    kmeans, X = path
    weights = rng.integers(3, size=len(X))
    X[weights == 0] += 1000
    model = kmeans().fit(X, sample_weight=weights)
    assert_describes(model, X, weights)
    assert np.bincount(model.labels_, weights, model.n_clusters).all()
    assert model.cluster_centers_.max() < 100


def test_a_few_heavy_rows_get_centres_of_their_own(path):
    kmeans, X = path
    heavy, weights = [17, 5001, 19_999], np.ones(len(X))
    weights[heavy] = 1e3 * len(X)
    model = kmeans().fit(X, sample_weight=weights)
    assert_describes(model, X, weights)
    assert model.transform(X[heavy]).min(axis=1).max() < 0.02


def test_no_cluster_is_empty_where_a_sample_has_too_few_distinct_rows(path):
    kmeans, X = path
    k = kmeans().n_clusters
    X[k:] = X[:2][np.arange(len(X) - k) % 2]  # all but two occur once, so a sample misses them
    model = kmeans().fit(X)
    assert model.cluster_sizes_.all()
    assert_describes(model, X)


@pytest.mark.parametrize("distinct", [1, 4])
def test_too_few_distinct_rows_warn_and_fit_perfectly(path, distinct):
    kmeans, X = path
    X = X[np.arange(len(X)) % distinct]
    with pytest.warns(UserWarning, match=rf"distinct clusters \({distinct}\)"):
        model = kmeans().fit(X)
    assert_array_equal(model.cluster_centers_[model.labels_], X)


@pytest.mark.parametrize("algorithm", ["auto", "best"])
def test_five_distant_rows_in_a_million_get_a_centre(rng, algorithm):
    X = grid_of_blobs(rng, 2, 250_000, gap=8)[0].astype("f")
    distant = rng.choice(len(X), 5, replace=False)
    X[distant] += 1000
    for seed in range(4):
        labels = KMeans(5, algorithm=algorithm, random_state=seed).fit_predict(X)
        assert_array_equal(np.flatnonzero(labels == 4), np.sort(distant))


def test_a_coreset_holds_a_distant_group_even_when_a_rough_centre_lands_in_it(rng):
    X = rng.normal(size=(20_000, 2))
    X[::4000] += 1000  # about one seed in 16 puts a centre there
    rows = as_rows(X, None, 1)
    for seed in range(200):
        assert coreset(rows, 1024, 5, generator(seed)).array.max() > 900


@on_paths("auto", "best")
def test_the_search_ends_at_a_fixed_point_of_all_rows(path):
    kmeans, X = path
    model = kmeans(tol=0).fit(X)
    assert model.converged_
    centers = model.cluster_centers_
    assert_allclose(centers, reference.means(X, model.labels_, centers), atol=1e-12)


def test_max_iter_caps_the_iterations_and_leaves_labels_exact(path, rng):
    kmeans, X = path
    X = rng.normal(size=X.shape)  # without groups, so that no search ends at rest
    model = kmeans(max_iter=1, tol=0).fit(X)
    assert (model.n_iter_, model.converged_) == (1, False)
    assert_describes(model, X)


def test_each_of_n_init_starts_runs_and_the_lowest_is_kept(path, monkeypatch):
    (kmeans, X), inertias, finish = path, [], fit.finish

    def recorded(*arguments):
        solution = finish(*arguments)
        inertias.append(solution.inertia)
        return solution

    monkeypatch.setattr(fit, "finish", recorded)
    model = kmeans(n_init=3, n_threads=2).fit(X)
    assert len(inertias) == 3
    assert model.inertia_ == min(inertias)
    assert_equal(fitted(model), fitted(kmeans(n_init=3, n_threads=1).fit(X)))


def test_random_rows_as_init_end_near_the_default(path):
    kmeans, X = path
    model = kmeans(init="random").fit(X)
    assert_describes(model, X)
    assert model.distortion_ < 1.25 * kmeans().fit(X).distortion_


@pytest.mark.parametrize("as_callable", [False, True])
@pytest.mark.parametrize("algorithm", ["auto", "fast"])
def test_cluster_i_descends_from_given_centre_i(rng, algorithm, as_callable):
    X, middles = grid_of_blobs(rng, 3, 3000, gap=20)
    start = rng.permutation(middles) + 2
    init = (lambda X, k, random_state: start) if as_callable else start
    model = KMeans(9, init=init, algorithm=algorithm, random_state=0).fit(X)
    assert_allclose(model.cluster_centers_, start - 2, atol=0.5)


@on_paths("auto")
def test_auto_from_given_centres_is_the_textbook(path):
    kmeans, X = path
    assert_equal(*(fitted(kmeans(init=X[:6], algorithm=name).fit(X)) for name in ("auto", "lloyd")))


def test_best_searches_on_from_given_centres(rng):
    X, middles = grid_of_blobs(rng, 3, 300, gap=20)
    stuck = np.vstack([middles[0] + 1, middles[:-1]])
    assert KMeans(9, init=stuck).fit(X).distortion_ > 20
    assert KMeans(9, init=stuck, algorithm="best", random_state=0).fit(X).distortion_ < 2.2


def test_a_callable_init_sees_all_rows(path):
    (kmeans, X), shapes = path, set()

    def first_rows(rows, k, random_state):
        shapes.add(rows.shape)
        return rows[:k]

    assert_describes(kmeans(init=first_rows, n_init=1).fit(X), X)
    assert shapes == {X.shape}


@pytest.mark.parametrize("algorithm", ["auto", "best"])
def test_the_search_finds_touching_blobs_that_ten_restarts_miss(rng, algorithm):
    X, middles = grid_of_blobs(rng, 10, 100, gap=4.5)
    planted = KMeans(100, init=middles).fit(X).distortion_
    assert KMeans(100, algorithm="lloyd", n_init=10, random_state=0).fit(X).distortion_ > (
        1.01 * planted
    )
    for seed in range(3):
        model = KMeans(100, algorithm=algorithm, random_state=seed).fit(X)
        assert model.distortion_ < 1.002 * planted


def test_each_path_ends_near_or_below_the_textbook(path):
    kmeans, X = path
    textbook = kmeans(algorithm="lloyd", max_iter=30).fit(X)
    margin = 1.1 if kmeans().algorithm == "fast" else 1.001
    assert kmeans().fit(X).distortion_ < margin * textbook.distortion_


def test_only_verbose_prints_and_it_shows_the_phase_and_j(path, capfd):
    kmeans, X = path
    quiet = kmeans().fit(X)
    assert capfd.readouterr() == ("", "")
    assert_equal(fitted(kmeans(verbose=1).fit(X)), fitted(quiet))
    out, err = capfd.readouterr()
    phase, shown = re.findall(r"(\w+): \d+ passes[^\r]*J=([\d.]+)", err)[-1]
    assert (out, phase) == ("", "converging")
    assert ("training" if quiet.algorithm == "fast" else "searching") in err
    assert float(shown) == pytest.approx(quiet.distortion_, rel=1e-5)


@pytest.mark.parametrize("algorithm", ["fast", "auto"])
def test_training_on_bytes_still_resolves_a_distant_region(build, rng, algorithm):
    """Bytes are too coarse for the groups out there, which hold too few rows for a probe to see."""
    means = rng.normal(scale=3, size=(40, 48))
    means[:4] = 4000 + 10 * means[:4]
    labels = np.where(rng.random(60_000) < 0.02, 0, 4)
    labels += rng.integers(np.where(labels, 36, 4))
    X = (means[labels] + rng.normal(size=(60_000, 48))).astype(np.float32)
    model = KMeans(44, algorithm=algorithm, random_state=0).fit(X)
    assert ((X - model.cluster_centers_[model.labels_]) ** 2).sum(axis=1)[labels < 4].mean() < 50


def test_many_small_groups_are_not_merged_by_the_noise_of_a_coreset(rng, monkeypatch):
    X = rng.normal(scale=2, size=(300, 32))[rng.integers(300, size=12_000)]
    X += rng.normal(size=X.shape)

    def mean_inertia():
        return np.mean([KMeans(100, random_state=seed).fit(X).inertia_ for seed in range(4)])

    on_all_rows = mean_inertia()
    monkeypatch.setattr(plan, "FEW_ROWS", 0)
    plan.make_plan.cache_clear()
    assert on_all_rows < 0.998 * mean_inertia()
