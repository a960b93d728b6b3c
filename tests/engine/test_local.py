"""Skipping rows and keeping running sums give what a full pass would, wherever centres go."""

import hard_cases
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal

from fastkm._data import as_rows
from fastkm._engine.local import LocalAssignment

pytestmark = pytest.mark.usefixtures("pruner")


def assignment_of(X, centers, weights=None):
    return LocalAssignment(as_rows(X, weights, 1), centers)


def test_even_a_small_table_uses_the_pruner_under_test(request):
    assignment = assignment_of(on_a_line(range(9)), on_a_line([0, 5]))
    assignment.move(on_a_line([1, 5]))
    name = type(assignment._pruner).__name__.lower()
    assert name.removeprefix("row") == request.node.callspec.params["pruner"]


def assert_labelled(assignment):
    assert_array_equal(
        assignment.labels, reference.nearest(assignment.rows.array, assignment.centers)
    )


def assert_summed(assignment):
    X, weights, centers = assignment.rows.array, assignment.rows.weights, assignment.centers
    labels = reference.nearest(X, centers)
    assert_array_equal(assignment.labels, labels)
    assert_array_equal(assignment.sums.sizes, np.bincount(labels, minlength=len(centers)))
    expected = reference.means(X, labels, centers, weights)
    assert_allclose(assignment.sums.means(centers), expected, rtol=1e-11, atol=1e-11)
    assert_allclose(assignment.inertia, reference.inertia(X, centers, weights), rtol=1e-9)


def follow(X, path):
    assignment = assignment_of(X, path[0])
    for centers in path[1:]:
        before = assignment.labels.copy()
        moved = assignment.move(centers)
        assert_labelled(assignment)
        assert moved == np.count_nonzero(assignment.labels != before)


def on_a_line(values, d=1):
    """Where all points are in line, the triangle inequality has no slack."""
    return np.asarray(values, np.float64)[:, None] * np.ones(d)


@pytest.mark.parametrize("name", hard_cases.CASES)
def test_bounds_from_close_calls_survive_small_moves(precision, name):
    X, centers, _ = hard_cases.load(name)
    towards = np.roll(centers, 1, axis=0) - centers
    follow(X, [centers + share * towards for share in (1e-2, 1e-4, 0, -1e-7, -1e-3)])


@pytest.mark.parametrize("step", [1e-9, 1e-7, 1e-5, 1e-2])
def test_a_creeping_border_takes_each_row_as_it_passes(precision, rng, step):
    X = on_a_line(0.3 + step * rng.uniform(0, 12, 200), 3)
    follow(X, [on_a_line([-0.7 + i * step, 1.3 + i * step], 3) for i in range(12)])


@pytest.mark.parametrize("offset", [1e2, 1e3, 1e7, 3e7, 1e8])
def test_bounds_include_the_error_of_the_estimate(precision, rng, offset):
    X, _ = hard_cases.off_origin(on_a_line(offset + rng.uniform(-2, 2, 150)), np.empty(0))
    follow(X, [on_a_line([0, offset - 1 + shift, offset + 1 + shift]) for shift in np.r_[0:1:12j]])


@pytest.mark.parametrize("scale", [1e-162, 1e-44, 1e-37, 3e-23, 1e-21, 1e-15, 1e15, 1e19, 1e38])
def test_bounds_hold_at_the_ends_of_their_own_range(precision, rng, scale):
    X = on_a_line(scale * rng.uniform(0, 20, 300))
    steps = rng.normal(0, 0.03, (25, 4)) * (rng.random((25, 4)) < 0.3)
    follow(X, [on_a_line(scale * at) for at in np.r_[2, 7, 13, 18] + steps.cumsum(axis=0)])


def test_a_centre_comes_from_afar_while_the_nearest_backs_away(precision, rng):
    X = on_a_line(rng.uniform(-0.1, 0.1, 200))
    for back, near in [(0, 1), (1, 0), (0.5, 0.5)]:
        ways = np.r_[0:9:4j, 9.5:10.2:15j]
        follow(X, [on_a_line([-1 - back * way, 11 - near * way]) for way in ways])


def test_a_centre_that_leaps_just_past_its_rival_loses_its_rows(precision, rng):
    X = on_a_line(rng.uniform(-0.01, 0.01, 200))
    follow(X, [on_a_line([own, 11]) for own in (-1, -1, -11.1)])


def test_renumbering_gives_tied_rows_to_the_new_first(precision):
    assignment = assignment_of(on_a_line([0, 1, 2] * 30), on_a_line([0, 2]))
    assignment.move(assignment.centers.copy())
    assert_summed(assignment.edit(np.array([1, 0])))


def test_a_centre_that_arrives_at_a_tie_wins_by_its_index(precision):
    X = on_a_line(np.arange(-40, 40) / 4)
    follow(X, [on_a_line([20 - i, -3]) for i in range(24)])


def test_a_far_centre_takes_the_outskirts_of_a_tight_cluster(precision, rng):
    """It stays beyond the horizon, so its drift never lowers a bound."""
    X = on_a_line(np.r_[rng.normal(0, 0.01, 1500), np.linspace(1, 10, 100)])
    follow(X, [on_a_line([0, far]) for far in (1000, 19, 18.5, 15, 500, 12, 11.5)])


@pytest.mark.parametrize("jumpers", [1, 2, 7])
def test_a_few_centres_jump_while_the_rest_creep(precision, rng, jumpers):
    X = rng.random((500, 2))
    path = [X[:40]]
    for _ in range(8):
        centers = path[-1] + rng.normal(0, 1e-3, (40, 2))
        chosen = rng.choice(40, jumpers + 1, replace=False)
        centers[chosen[1:]] = rng.random((jumpers, 2))
        centers[chosen[0]] += rng.normal(0, 0.01, 2)
        path.append(centers)
    follow(X, path)


def test_a_centre_that_jumped_near_still_counts_when_it_creeps(precision):
    X = on_a_line(np.linspace(-1, 1, 300))
    others = 100 + np.arange(30)
    follow(X, [on_a_line([0, near, *others]) for near in (50, *np.linspace(2.1, 1.5, 13))])


def test_a_jump_reaches_rows_whose_squares_overflow_float32(precision, rng):
    X, _ = hard_cases.off_origin(on_a_line(10 ** rng.uniform(18, 20, 40)), np.empty(0))
    others = -1e14 - 1e12 * np.arange(30)
    follow(X, [on_a_line([9e14, jumper, *others]) for jumper in (-9e14, 9.5e14, -9e14)])


@pytest.mark.parametrize("in_place", [False, True])
def test_edits_equal_a_fresh_partition(precision, rng, in_place):
    X, weights = rng.integers(12, size=(400, 3)).astype(float), rng.integers(3, size=400)
    assignment = assignment_of(X, X[:12], weights)
    for n_kept, n_added in [(12, 0), (12, 5), (9, 0), (7, 7), (1, 0), (1, 20), (20, 1)]:
        kept = rng.permutation(len(assignment.centers))[:n_kept]
        added = X[rng.choice(400, n_added)]
        expected = np.concatenate([assignment.centers[kept], added])
        edited = assignment.edit(kept, added if n_added else None, in_place=in_place)
        assert (edited is assignment) == in_place
        assert_array_equal(edited.centers, expected)
        assert_summed(edited)
        edited.move(edited.sums.means(edited.centers))
        assert_summed(edited)
        assert_summed(assignment)
        assignment = edited


def test_a_huge_row_leaves_no_trace_in_a_cluster_it_passed_through(build, rng):
    X = on_a_line([1e17, *rng.random(99)])
    assignment = assignment_of(X, on_a_line([0.5, -1e18]))
    assignment.move(on_a_line([0.5, 1e17]))
    assert_summed(assignment)


@pytest.mark.parametrize("place", [0.5, 0.9])
def test_a_heavy_row_leaves_no_trace_in_a_cluster_it_passed_through(build, rng, place):
    """At 0.5 it lies on the anchor, and spoils the total weight alone."""
    X = on_a_line([place, *rng.uniform(0, 0.3, 99)])
    assignment = assignment_of(X, on_a_line([0.5, 9]), np.r_[1e13, rng.random(99)])
    assignment.move(on_a_line([0.2, place]))
    assert_summed(assignment)


def test_sums_keep_their_digits_when_a_centre_starts_far_away(build, rng):
    X = rng.normal(size=(100, 3))
    assignment = assignment_of(X, np.full((1, 3), 1e13))
    assignment.move(assignment.sums.means(assignment.centers))
    assert_summed(assignment)


def test_sums_do_not_drift_as_rows_come_and_go(build, rng):
    X = 1e6 + rng.normal(size=(300, 2))
    assignment = assignment_of(X, X[:4], rng.lognormal(0, 4, 300))
    for _ in range(300):
        assignment.move(X[rng.choice(300, 4, replace=False)])
    assert_summed(assignment)


@pytest.mark.parametrize("reused", [True, False])
def test_summing_in_the_first_pass_gives_the_same_bits_as_summing_after_it(precision, rng, reused):
    X, weights = rng.normal(size=(150_001, 30)), rng.random(150_001)
    during, after = (LocalAssignment(as_rows(X, weights, n), X[:3].copy(), reused) for n in (1, 64))
    assert_array_equal(during.sums.table, after.sums.table)
    assert_array_equal(during.sums.sizes, np.bincount(after.labels))
    assert during.move(X[1:4].copy()) == after.move(X[1:4].copy())
    assert_array_equal(during.sums.table, after.sums.table)


@pytest.mark.parametrize("d", [2, 12, 40])
def test_rows_far_from_any_border_rest_until_one_comes_near(precision, rng, monkeypatch, d):
    centers = 3 * rng.normal(size=(4, d)) / np.sqrt(d)
    X = centers[rng.integers(4, size=4000)] + 0.5 * rng.normal(size=(4000, d))
    record, scored = LocalAssignment._record, []
    monkeypatch.setattr(
        LocalAssignment, "_record", lambda own, c: (scored.append(c[1]), record(own, c))
    )
    steps = 0.004 * (rng.normal(size=(60, 4, d)) + rng.normal(size=(4, d)))
    follow(X, centers + steps.cumsum(axis=0))
    assert np.median(scored) < 0.7 * len(X)


def test_scores_that_are_not_numbers_point_at_no_centre_beyond_the_list(precision, rng):
    signs = -np.ones((14, 2))
    signs[[1, 6]], signs[[11, 13]] = [1, -1], 1
    X = 2 * rng.normal(size=(500, 2))
    X[7] = 1e39  # infinite in float32
    for _ in range(30):
        follow(X, signs * rng.uniform(1, 3, (14, 2)) + 1e-3 * rng.normal(size=(4, 14, 2)))
