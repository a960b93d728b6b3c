"""What users stored opens whole, and what they store now names only public classes."""

import io
import pickle
import pickletools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
import scipy.sparse
from numpy.testing import assert_allclose, assert_equal

import fastkm
from fastkm import KMeans, sweep

CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])
# Three squares of 100 rows, on which the stored sweep, summary and later models were fitted.
SQUARES = np.repeat([[0, 0], [10, 10], [30, 0]], 100, axis=0) + np.tile(CORNERS, (75, 1))
SQUARES = SQUARES + np.arange(300)[:, None] % 7 / 8
FRAME = pd.DataFrame(SQUARES, columns=["x", "y"])


def test_a_pickle_names_only_the_public_class(rng):
    model = KMeans(3).fit(rng.random((50, 2)))
    data = pickle.dumps(model, protocol=2)
    names = {name for code, name, _ in pickletools.genops(data) if code.name == "GLOBAL"}
    assert {name for name in names if "fastkm" in name} == {"fastkm KMeans"}
    assert_equal(vars(pickle.loads(data)), vars(model))


def test_a_model_opened_from_read_only_memory_predicts(rng):
    X, buffers = rng.random((50, 2)), []
    data = pickle.dumps(KMeans(3).fit(X), protocol=5, buffer_callback=buffers.append)
    model = pickle.loads(data, buffers=[buffer.raw().tobytes() for buffer in buffers])
    assert not model.cluster_centers_.flags.writeable
    reference.assert_describes(model, X)


def stored(name):
    """These files stand for users' models: never write them again."""
    return pickle.loads((Path(__file__).parents[1] / "stored" / f"{name}.pickle").read_bytes())


def test_a_model_of_the_first_format_keeps_opening():
    """KMeans(2, random_state=0), fitted on this frame."""
    X, model = pd.DataFrame({"x": [0, 0, 9, 9], "y": [0, 2, 0, 2]}), stored("format-1-frame")
    assert model.get_params() == KMeans(2, random_state=0).get_params()
    assert model.feature_names_in_.tolist() == ["x", "y"]
    assert model.predict(X).tolist() == model.labels_.tolist() == [0, 0, 1, 1]
    assert model.inertia_ == -model.score(X) == 4
    assert model.summary(X).means.tolist() == model.cluster_centers_.tolist() == [[0, 1], [9, 1]]
    assert model.fit(X * 2).inertia_ == 16


def test_a_stream_of_the_first_format_resumes():
    """KMeans(3, random_state=0), after the rows of two squares, in chunks of 50."""
    square, model = np.tile(CORNERS, (25, 1)), stored("format-1-stream")
    assert model.score(np.vstack([square, square + 10])) > -100
    for _ in range(3):
        model.partial_fit(square + 50)
    assert_allclose(np.sort(model.cluster_centers_.T), [[0.5, 10.5, 50.5]] * 2)


def test_a_format_from_the_future_asks_for_an_upgrade():
    with pytest.raises(ValueError, match="upgrade"):
        KMeans().__setstate__({**KMeans().__getstate__(), "format": 999})


def test_a_sparse_stream_of_the_first_format_resumes():
    """KMeans(2, metric="cosine", random_state=0), after the last two squares."""
    model = stored("format-1-sparse-stream").partial_fit(scipy.sparse.csr_array(SQUARES[100:]))
    expected = KMeans(2, metric="cosine").fit(SQUARES[100:]).cluster_centers_
    assert_allclose(model.cluster_centers_, expected[::-1], rtol=1e-9)


def test_a_weighted_model_of_the_first_format_keeps_its_total_weight():
    """KMeans(3, random_state=0), with every weight 2."""
    model = stored("format-1-weighted")
    expected = model.cluster_centers_[0] + 1 / 201
    assert_allclose(model.partial_fit(model.cluster_centers_[:1] + 1).cluster_centers_[0], expected)


def test_a_sweep_of_the_first_format_opens_whole():
    """sweep(FRAME, range(1, 7), random_state=0)."""
    for result in stored("format-1-sweep"), pickle.loads(pickle.dumps(stored("format-1-sweep"))):
        assert type(result) is fastkm.SweepResult
        assert (result.best_k, result.verdict, result.runners_up) == (None, "range too short", (3,))
        assert (result.criterion, result.is_clear, list(result)) == ("elbow", False, [*range(1, 7)])
        assert_allclose(result.scores[2], 8.686, rtol=1e-4)
        assert_allclose(result.distortions, [-result[k].score(FRAME) / 300 for k in result])
        assert str(result).endswith("near K = 12.")
        assert result[3].summary(FRAME).sizes.tolist() == [100] * 3


def test_a_summary_of_the_first_format_opens_whole():
    """KMeans(3, random_state=0).fit(FRAME).summary(FRAME)."""
    summary, fresh = stored("format-1-summary"), KMeans(3).fit(FRAME).summary(FRAME)
    assert type(summary) is fastkm.Summary
    assert str(summary).partition("What sets")[0] == str(fresh).partition("What sets")[0]
    assert summary.distinctive(2)[0][1] > 0
    for old, new in zip(summary[1:6], fresh[1:6], strict=True):
        assert_allclose(old, new)


@pytest.mark.parametrize("protocol", [2, 5])
def test_results_and_summaries_name_only_public_classes_and_numpy(protocol):
    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            if not module.startswith(("numpy", "builtins", "__builtin__", "_codecs")):
                names.add(f"{module}.{name}")
            return super().find_class(module, name)

    result, names = sweep(FRAME, range(1, 5), random_state=0), set()
    given = result, result[3].summary(FRAME)
    opened = Recorder(io.BytesIO(pickle.dumps(given, protocol))).load()
    assert names == {"fastkm.KMeans", "fastkm.Summary", "fastkm.SweepResult"}
    assert list(map(str, opened)) == list(map(str, given))
    assert_equal(opened[0][4].labels_, result[4].labels_)


def test_everything_in_the_second_format_opens_whole():
    """Each of SQUARES, with K = 3 and random_state=0."""
    opened, expected = stored("format-2"), KMeans(3, random_state=0).fit(SQUARES)
    for name in "model", "stream", "constrained", "index":
        assert_equal(np.sort(opened[name].predict(SQUARES)), np.sort(expected.labels_))
    assert_allclose(opened["stream"].partial_fit(SQUARES).inertia_, expected.inertia_)
    assert_equal(opened["many"].predict([SQUARES]), [expected.labels_])
    assert_equal(opened["sweep"][3].labels_, expected.labels_)
    assert_allclose(opened["sweep"].stability[2], 1)
    assert_allclose(opened["summary"].contrasts, expected.summary(SQUARES).contrasts)
