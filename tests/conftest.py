"""Fixtures that repeat a test over builds, precisions and algorithms."""

import os
import subprocess
import sys
import textwrap
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import fastkm
from fastkm import _kernels
from fastkm._algorithms import plan
from fastkm._api import parameters
from fastkm._engine import local, packing
from fastkm._kernels import runnable_builds
from fastkm._runtime import cost

BUILDS = [os.environ["FASTKM_BUILD"]] if os.environ.get("FASTKM_BUILD") else runnable_builds()


@pytest.fixture(params=BUILDS)
def build(request, monkeypatch):
    """Each build that this processor runs, or the one that FASTKM_BUILD names."""
    monkeypatch.setattr(
        _kernels, "active", import_module(f"fastkm._kernels.targets.{request.param}")
    )
    return request.param


@pytest.fixture(params=["BYTES", "SINGLE", "DOUBLE"])
def precision(request, build, monkeypatch):
    """Each precision of each build, whether or not it pays for the data at hand."""
    forced = getattr(cost, request.param)
    monkeypatch.setattr(packing, "FEWEST_PROBED_ROWS", 0)
    monkeypatch.setattr(cost, "lowest_precision", lambda *_, **__: forced)
    monkeypatch.setattr(cost, "is_tiny", lambda *_: False)
    monkeypatch.setattr(cost, "too_coarse", lambda *_, **__: False)
    monkeypatch.setattr(_kernels.active, "label_small", lambda *_: None)
    return forced


@pytest.fixture(params=["bounds", "groups"])
def pruner(request, monkeypatch):
    """Each way to skip work, from the first move on."""
    monkeypatch.setattr(cost, "groups_pay", lambda *_, **__: request.param == "groups")
    monkeypatch.setattr(local, "SETTLED", 2)
    monkeypatch.setattr(cost, "is_tiny", lambda *_: False)


@pytest.fixture(params=parameters.ALGORITHMS)
def algorithm(request):
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def python():
    """Run code in a new interpreter, with extra environment variables; return what it printed."""

    def run(code, **variables):
        path = [str(Path(fastkm.__file__).parents[1]), os.environ.get("PYTHONPATH")]
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(code)],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, path)), **variables},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return run


@pytest.fixture(autouse=True)
def fresh_plans():
    """A test may change the constants that plans are made from."""
    plan.make_plan.cache_clear()
