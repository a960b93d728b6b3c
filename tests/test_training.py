"""Passes over a training sample may be rough, but stay close to exact ones."""

import numpy as np
import pytest
import reference

from fastkm import KMeans
from fastkm._data import Partition, _cost, _partition, as_rows
from fastkm._lloyd import StoppingRule, lloyd

K = 150


@pytest.fixture(autouse=True)
def teams(monkeypatch):
    monkeypatch.setattr(_cost, "teams_pay", lambda *_: True)
    monkeypatch.setattr(_partition, "SETTLED", 2)


def wide_rows(rng, dimensions):
    """Rows of 64 columns that span only so many dimensions."""
    return (rng.normal(size=(9000, dimensions)) @ rng.normal(size=(dimensions, 64))).astype("f")


def trained(rows, start):
    partition = Partition(rows, start)
    lloyd(partition, StoppingRule(8, 0, stride=1.9))
    return partition


@pytest.mark.parametrize("dimensions", [2, 8, 64])
def test_rough_teams_do_less_for_about_the_same_distortion(build, rng, dimensions):
    X = wide_rows(rng, dimensions)
    rows = as_rows(X, None, 1)
    exact, rough = trained(rows, X[:K]), trained(rows.roughly(), X[:K])
    assert rough.work < exact.work
    assert reference.inertia(X, rough.centers) < 1.003 * exact.inertia


def test_rough_teams_notice_a_centre_that_leaps(build, rng):
    X = wide_rows(rng, 2)
    partition = trained(as_rows(X, None, 1).roughly(), X[:K])
    centers, farthest = partition.centers.copy(), partition.outliers(1)[1]
    leaper = np.linalg.norm(centers - X[farthest], axis=1).argmax()
    centers[leaper] = X[farthest]
    partition.move(centers)
    assert partition.labels[farthest] == leaper


@pytest.mark.parametrize(("d", "max_iter", "expected"), [(64, 300, 8), (256, 300, 12), (256, 9, 9)])
def test_wide_rows_train_for_longer_unless_max_iter_forbids_it(rng, d, max_iter, expected):
    model = KMeans(20, algorithm="fast", max_iter=max_iter, random_state=0)
    assert model.fit(rng.random((9000, d), np.float32)).n_iter_ == expected


def test_fast_reports_the_iterations_that_ran():
    assert KMeans(3, algorithm="fast").fit(np.eye(3).repeat(50_000, axis=0)).n_iter_ == 1
