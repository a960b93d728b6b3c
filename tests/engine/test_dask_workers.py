"""Dask arrays on a real cluster: two worker processes on loopback, which these tests start."""

import os
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import dask
import dask.array as da
import numpy as np
import pytest
import reference
from distributed import Client, LocalCluster, wait
from numpy.testing import assert_array_equal

from fastkm import KMeans, sweep
from fastkm._engine.dask import DaskAssignment


@pytest.fixture(scope="module")
def client():
    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves a health page anyway
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def X():
    rng = np.random.default_rng(0)
    return rng.normal(size=(40_000, 4)) + 9 * np.eye(4)[rng.integers(4, size=40_000)]


@pytest.fixture
def spread(client, X):
    """X on the workers, from a recipe that can be run again."""
    array = da.from_array(X, ((9000, 0, 11_000, 1, 9999, 10_000), 4)).map_blocks(np.copy).persist()
    wait(array)
    return array


def in_this_process(call):
    with dask.config.set(scheduler="synchronous"):
        return call()


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_workers_give_what_one_process_gives_to_the_bit(spread, X, algorithm, metric):
    weights = np.random.default_rng(1).random(len(X))
    params = {"algorithm": algorithm, "metric": metric, "random_state": 0}
    model = KMeans(4, **params).fit(spread, sample_weight=weights)
    local = da.from_array(X, spread.chunks)
    alone = in_this_process(lambda: KMeans(4, **params).fit(local, sample_weight=weights))
    assert_array_equal(model.cluster_centers_, alone.cluster_centers_)
    assert model.inertia_ == alone.inertia_
    assert_array_equal(model.labels_.compute(), model.predict(X))


def test_a_pool_of_processes_without_a_cluster_gives_the_same_bits(X):
    local, model = da.from_array(X, (15_000, 4)), KMeans(4, random_state=0)
    alone = in_this_process(lambda: model.fit(local).cluster_centers_)
    pool = ProcessPoolExecutor(1, get_context("spawn"))
    with pool, dask.config.set(scheduler="processes", pool=pool):
        assert_array_equal(model.fit(local).cluster_centers_, alone)


def test_a_sweep_and_its_models_take_chunks_of_unknown_length(spread, X):
    rows, kept = spread[spread[:, 0] > -1], X[X[:, 0] > -1]
    result = sweep(rows, range(1, 7), random_state=0)
    assert result.best_k == 4
    model = result[4]
    assert_array_equal(
        model.predict(rows).compute(), reference.nearest(kept, model.cluster_centers_)
    )
    assert_array_equal(model.transform(rows).compute(), model.transform(kept))
    assert model.score(rows) == pytest.approx(-model.inertia_, rel=1e-9)


def test_an_error_on_a_worker_names_the_row(spread):
    spread = spread.copy()
    spread[31_234, 2] = np.nan
    with pytest.raises(ValueError, match="NaN in row 31234, column 2"):
        KMeans(4, random_state=0).fit(spread)


def test_a_fit_leaves_nothing_on_the_workers(client, spread):
    before = set(client.who_has())  # an earlier test's traceback may still hold its fit
    model = KMeans(4, random_state=0).fit(spread)
    deadline = time.monotonic() + 20
    while set(client.who_has()) - before:
        assert time.monotonic() < deadline
        time.sleep(0.02)
    assert len(model.labels_.compute()) == len(spread)


def test_a_worker_lost_in_mid_fit_changes_nothing(client, spread, monkeypatch):
    params = {"n_clusters": 9, "algorithm": "lloyd", "max_iter": 8, "random_state": 0}
    undisturbed = KMeans(**params).fit(spread)
    victim = max((held := client.has_what()), key=lambda worker: len(held[worker]))
    pid, moves, move = client.run(os.getpid)[victim], [], DaskAssignment.move

    def move_after_a_crash(assignment, centers):
        moves.append(1)
        if len(moves) == 4:
            os.kill(pid, 9)
        return move(assignment, centers)

    monkeypatch.setattr(DaskAssignment, "move", move_after_a_crash)
    model = KMeans(**params).fit(spread)
    client.wait_for_workers(2)
    assert len(moves) == 8
    assert victim not in client.has_what()
    assert_array_equal(model.cluster_centers_, undisturbed.cluster_centers_)
    assert_array_equal(model.labels_.compute(), undisturbed.labels_.compute())
    assert model.inertia_ == undisturbed.inertia_
