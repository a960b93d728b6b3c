"""Passes over a training sample may be approximate, but stay close to exact ones."""

import numpy as np
import pytest
import reference

from fastkm import KMeans
from fastkm._data import as_rows
from fastkm._engine import local
from fastkm._engine.lloyd import StoppingRule, lloyd
from fastkm._engine.local import LocalAssignment
from fastkm._runtime import cost

K = 150


@pytest.fixture(autouse=True)
def groups(monkeypatch):
    monkeypatch.setattr(cost, "groups_pay", lambda *_: True)
    monkeypatch.setattr(local, "SETTLED", 2)


def wide_rows(rng, dimensions):
    """Rows of 64 columns that span only so many dimensions."""
    return (rng.normal(size=(9000, dimensions)) @ rng.normal(size=(dimensions, 64))).astype("f")


def trained(rows, start):
    assignment = LocalAssignment(rows, start)
    lloyd(assignment, StoppingRule(8, 0, relaxation=1.9))
    return assignment


@pytest.mark.parametrize("dimensions", [2, 8, 64])
def test_rough_groups_do_less_for_about_the_same_distortion(build, rng, dimensions):
    X = wide_rows(rng, dimensions)
    rows = as_rows(X, None, 1)
    exact, approximate = trained(rows, X[:K]), trained(rows.approximated(), X[:K])
    assert approximate.work < exact.work
    assert reference.inertia(X, approximate.centers) < 1.003 * exact.inertia


def test_rough_groups_notice_a_centre_that_leaps(build, rng):
    X = wide_rows(rng, 2)
    assignment = trained(as_rows(X, None, 1).approximated(), X[:K])
    centers, farthest = assignment.centers.copy(), assignment.outliers(1)[1]
    leaper = np.linalg.norm(centers - X[farthest], axis=1).argmax()
    centers[leaper] = X[farthest]
    assignment.move(centers)
    assert assignment.labels[farthest] == leaper


@pytest.mark.parametrize(("d", "max_iter", "expected"), [(64, 300, 6), (256, 300, 8), (256, 7, 7)])
def test_wide_rows_train_for_longer_unless_max_iter_forbids_it(rng, d, max_iter, expected):
    model = KMeans(20, algorithm="fast", max_iter=max_iter, random_state=0)
    assert model.fit(rng.random((9000, d), np.float32)).n_iter_ == expected


def test_fast_reports_the_iterations_that_ran():
    assert KMeans(3, algorithm="fast").fit(np.eye(3).repeat(50_000, axis=0)).n_iter_ == 1
