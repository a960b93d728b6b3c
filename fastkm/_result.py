"""What a sweep returns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from . import _plot
from ._table import Table, number, plain, shown_rows
from ._verdict import Verdict

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ._estimator import KMeans


class SweepResult:
    """A fitted model for each K, and the verdict on which to use.

    ``result[k]`` is the model for that K. It keeps no `labels_`: use ``predict(X)``.

    Attributes
    ----------
    best_k : int or None
        The chosen K, one of `ks`; None where there is none to choose.
    verdict : {"found", "no structure", "range too short"}
        Why.
    is_clear : bool
        Whether the verdict has a wide margin.
    runners_up : tuple of int
        Up to three other K worth a look, best first.
    explanation : str
        The verdict in a sentence.
    criterion : str
        The name of what scored the models.
    ks, distortions, scores : arrays
        Each K in rising order, its distortion J, and its score or NaN. The elbow's score is the
        sharpness of the bend.
    """

    def __init__(self, models: dict[int, KMeans], criterion: str, verdict: Verdict) -> None:
        self._models = models
        self.criterion = criterion
        self.ks = np.array(list(models))
        self.distortions = np.array([model.distortion_ for model in models.values()])
        self.scores = verdict.scores
        self.best_k = verdict.best_k
        self.verdict = verdict.outcome
        self.is_clear = verdict.is_clear
        self.runners_up = verdict.runners_up
        self.explanation = verdict.sentence

    def __getitem__(self, k: int) -> KMeans:
        if k in self._models:
            return self._models[k]
        if k is None:
            raise KeyError(f"There is no best K to look up. {self.explanation}")
        raise KeyError(f"K = {k!r} was not swept; the result has K = {self.ks}.")

    def __iter__(self) -> Iterator[int]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw distortion against K with the chosen K marked, and return the Axes."""
        return _plot.curve(self, ax)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def _table(self) -> Table:
        marks: dict[int | None, str] = dict.fromkeys(self.runners_up, "runner-up")
        marks[self.best_k] = "best"
        ks = list(self)
        rows = [
            ["..."] * 3 + [""]
            if i is None
            else [
                str(ks[i]),
                number(self.distortions[i]),
                number(self.scores[i]),
                marks.get(ks[i], ""),
            ]
            for i in shown_rows(len(ks), [i for i, k in enumerate(ks) if k in marks])
        ]
        score = "sharpness" if self.criterion == "elbow" else plain(self.criterion)
        return Table(["K", "distortion", score, ""], rows, plain(self.explanation))
