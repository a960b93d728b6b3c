"""The elbow is found where there is one, and only there."""

import pickle

import numpy as np
import pytest

from fastkm import _kernels, sweep
from fastkm._selection.verdict import sharpness


def blobs(centers, sizes=100, spreads=1.0, seed=0):
    centers = np.asarray(centers, float)
    labels = np.repeat(np.arange(len(centers)), sizes)
    noise = np.random.default_rng(seed).normal(size=(len(labels), centers.shape[1]))
    return centers[labels] + noise * np.broadcast_to(spreads, len(centers))[labels, None]


def grid(side, step=8):
    return np.indices((side, side)).reshape(2, -1).T * step


def swept(X, ks=range(1, 16), **params):
    return sweep(X, ks, random_state=0, **params)


TRIANGLE = np.array([[0, 0], [9, 0], [4, 8]])
CLUSTERED = {
    "two": (blobs([[0, 0], [7, 0]]), 2),
    "one column": (blobs([[0], [8], [17], [25]]), 4),
    "unequal sizes": (blobs(TRIANGLE * 1.5, [1000, 200, 30]), 3),
    "unequal spreads": (blobs(TRIANGLE * 1.5, 200, [0.3, 1, 2]), 3),
    "stretched": (blobs(TRIANGLE * 2) @ [[1, 0.6], [0, 0.6]], 3),
    "touching": (blobs(grid(3, 4.5), 300), 9),
    "many columns": (blobs(np.eye(8, 60) * 7), 8),
    "more columns than rows": (blobs(np.eye(4, 400) * 20, 20), 4),
    "nested": (blobs((TRIANGLE[:, None] * 9 + TRIANGLE).reshape(-1, 2)), 9),
    "rounded": (blobs(TRIANGLE).round(), 3),
    "few rows": (blobs(TRIANGLE * 2, 14), 3),
    "points without spread": (blobs(grid(2), 30, 0), 4),
    "a column of two values": (blobs([[0, 0], [0, 0]]) * [1, 0] + [[0, 0], [0, 9]] * 100, 2),
    "sampled": (blobs(grid(2), 8000), 4),
}
SHAPELESS = {
    "uniform": lambda rng: rng.random((1000, 2)),
    "elongated": lambda rng: rng.normal(size=(1000, 2)) * [5, 1],
    "many columns": lambda rng: rng.normal(size=(3000, 30)),
    "skewed": lambda rng: rng.lognormal(0, 1, (1000, 3)),
    "heavy-tailed": lambda rng: rng.standard_cauchy((1000, 2)),
    "whole centimetres": lambda rng: rng.normal(170, 2, (5000, 1)).round(),
    "ratings": lambda rng: rng.integers(1, 5, (2000, 2)),
    "yes or no": lambda rng: rng.integers(0, 2, (1000, 6)),
    "wide": lambda rng: rng.normal(size=(40, 800)),
    "repeated rows": lambda rng: rng.normal(size=(100, 2)).repeat(20, axis=0),
}


@pytest.mark.filterwarnings("ignore:Number of distinct")
@pytest.mark.parametrize("name", CLUSTERED)
def test_finds_the_number_of_clusters(name):
    X, k = CLUSTERED[name]
    result = swept(X)
    assert (result.best_k, result.verdict) == (k, "found")
    assert type(result.best_k) is int


@pytest.mark.parametrize("name", SHAPELESS)
def test_finds_no_elbow_without_clusters(name):
    results = [swept(SHAPELESS[name](np.random.default_rng(seed))) for seed in range(3)]
    assert {(result.best_k, result.verdict) for result in results} == {(None, "no structure")}


@pytest.mark.parametrize("ks", [range(1, 10), range(1, 14), range(5, 25), range(1, 60)])
def test_the_range_does_not_change_the_elbow(ks):
    assert swept(blobs(grid(3)), ks).best_k == 9


@pytest.mark.parametrize(("scale", "shift"), [(1e-100, 0), (1e100, 0), (1, 1e9), (2.54, -40)])
def test_units_do_not_change_the_verdict(scale, shift):
    rounded = SHAPELESS["whole centimetres"](np.random.default_rng(0))
    assert swept(blobs(TRIANGLE) * scale + shift).best_k == 3
    assert swept(rounded * scale + shift).verdict == "no structure"


@pytest.mark.parametrize(
    ("side", "ks"), [(4, range(1, 9)), (4, range(1, 16)), (9, range(1, 11)), (2, range(8, 20))]
)
def test_a_range_that_misses_the_elbow_is_too_short(side, ks):
    result = swept(blobs(grid(side)), ks)
    assert (result.best_k, result.verdict) == (None, "range too short")


@pytest.mark.parametrize("ks", [[3], [3, 5], range(2, 5)])
def test_a_few_values_of_k_get_the_verdict_of_many(ks):
    assert swept(blobs(TRIANGLE), ks).best_k == 3


def stripes(rng):
    return np.column_stack([rng.normal(size=1000), rng.normal(np.repeat([-1, 1], 500), 0.15)])


def with_noise(rng):
    return np.vstack([blobs(grid(2, 10), 500), rng.uniform(-20, 30, (100, 2))])


def one_large(rng):
    return blobs(grid(2, 5.5), [770, 77, 77, 77])


@pytest.mark.parametrize(("make", "k"), [(stripes, 2), (with_noise, 4), (one_large, 4)])
@pytest.mark.parametrize("seed", range(3))
def test_long_or_large_clusters_stay_whole_and_noise_adds_none(make, k, seed, rng):
    assert sweep(make(rng), random_state=seed).best_k == k


def test_arcs_are_not_sent_to_a_longer_range(rng):
    turns, upper = rng.uniform(0, np.pi, 1200), np.arange(1200) % 2
    X = np.column_stack([np.cos(turns) + upper, np.sin(turns) * (1 - 2 * upper) + upper / 2])
    result = swept(rng.normal(X, 0.05), range(1, 31))
    assert (result.verdict, result.is_clear) == ("found", False)


@pytest.mark.parametrize("ks", [[1], [7], range(1, 9), range(12, 20)])
@pytest.mark.parametrize("criterion", ["elbow", "bic", "silhouette"])
def test_there_is_always_a_k_to_go_on_with(ks, criterion, rng):
    for X in rng.normal(size=(300, 2)), blobs(grid(3), 40):
        result = swept(X, ks, criterion=criterion)
        assert result.suggested_k in ks
        assert result.best_k in (None, result.suggested_k)


def test_stability_is_high_at_real_clusters_and_low_in_noise(rng):
    X = blobs(TRIANGLE * 2)
    result = swept(X, [1, 3, 7])
    X[:] = np.nan  # the result has rows of its own
    assert result.stability[:2].tolist() == pytest.approx([1, 1])
    assert 0 < result.stability[2] < 0.9
    assert swept(rng.normal(size=(2000, 8)), [3]).stability[0] < 0.5


def test_a_stored_result_has_its_stability_and_no_rows():
    result = swept(np.hstack([blobs(TRIANGLE, 1000)] * 20), [2, 3])
    stored = pickle.dumps(result)
    assert len(stored) < 50_000
    assert pickle.loads(stored).stability.tolist() == result.stability.tolist()


@pytest.mark.parametrize(("side", "expected"), [(4, 20), (7, 50)])
def test_a_coarse_range_gives_the_next_k_that_was_swept(side, expected):
    assert swept(blobs(grid(side)), range(10, 100, 10)).best_k == expected


def test_the_coarser_level_of_nested_clusters_is_a_runner_up():
    result = swept(CLUSTERED["nested"][0])
    assert result.runners_up[0] == 3
    assert result.is_clear


def test_weights_decide_which_rows_form_clusters():
    rng = np.random.default_rng(0)
    X = rng.uniform(-4, 13, (6000, 2))
    near = np.exp(-((X[:, None] - TRIANGLE) ** 2).sum(axis=2) / 2).sum(axis=1)
    assert swept(X).best_k is None
    assert swept(X, sample_weight=near).best_k == 3
    assert swept(X, sample_weight=rng.lognormal(size=len(X))).best_k is None
    assert swept(blobs(grid(2)), sample_weight=np.arange(400) < 300).best_k == 3


def test_the_marks_of_a_rating_scale_are_not_clusters():
    tables = (np.random.default_rng(seed).integers(1, 6, (2000, 1)) for seed in range(40))
    assert {swept(X, range(1, 6)).best_k for X in tables} == {None}


def test_a_table_of_frequencies_reads_as_its_rows():
    values, counts = np.unique(blobs([[0], [7]], 500).round(), return_counts=True)
    assert swept(values[:, None], range(1, 9), sample_weight=counts).best_k == 2


@pytest.mark.filterwarnings("ignore:Number of distinct")
@pytest.mark.parametrize("X", [np.ones((50, 2)), np.eye(4), np.arange(5.0)[:, None]])
def test_constant_or_tiny_data_has_no_structure(X):
    assert sweep(X, random_state=0).verdict == "no structure"


def test_a_power_law_has_a_sharpness_of_one_at_any_spacing():
    ks = np.array([1, 2, 3, 5, 10, 20, 50])
    np.testing.assert_allclose(sharpness(ks, 7 / ks**1.5)[1:-1], 1)


def test_the_spanning_tree_is_the_shortest():
    from scipy.sparse.csgraph import minimum_spanning_tree

    centers = np.random.default_rng(0).normal(size=(25, 3))
    table = np.linalg.norm(centers[:, None] - centers, axis=2)
    a, b = _kernels.active.spanning_tree(centers).T
    assert table[a, b].sum() == pytest.approx(minimum_spanning_tree(table).sum())
