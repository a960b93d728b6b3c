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
from fastkm import _kernels, _parallel, _settings
from fastkm._data import _cost, _dense, _partition
from fastkm._kernels import runnable_builds

BUILDS = [os.environ["FASTKM_BUILD"]] if os.environ.get("FASTKM_BUILD") else runnable_builds()


@pytest.fixture(params=BUILDS)
def build(request, monkeypatch):
    """Each build that this processor runs, or the one that FASTKM_BUILD names."""
    monkeypatch.setattr(_kernels, "active", import_module(f"fastkm._kernels._{request.param}"))
    return request.param


@pytest.fixture(params=["BYTES", "SINGLE", "DOUBLE"])
def precision(request, build, monkeypatch):
    """Each screen of each build, whether or not it pays for the data at hand."""
    forced = getattr(_cost, request.param)
    monkeypatch.setattr(_dense, "FEWEST_PROBED_ROWS", 0)
    monkeypatch.setattr(_cost, "lowest_precision", lambda *_, **__: forced)
    monkeypatch.setattr(_cost, "too_coarse", lambda *_, **__: False)
    monkeypatch.setattr(_kernels.active, "label_small", lambda *_: None)
    return forced


@pytest.fixture(params=["bounds", "teams"])
def skipper(request, monkeypatch):
    """Each way to skip work, from the first move on."""
    monkeypatch.setattr(_cost, "teams_pay", lambda *_, **__: request.param == "teams")
    monkeypatch.setattr(_partition, "SETTLED", 2)
    if request.param == "teams":  # which a table that counts as small never forms
        monkeypatch.setattr(_cost, "PYTHON", _parallel.SHORTEST_TASK)


@pytest.fixture(params=_settings.ALGORITHMS)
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
