"""What a sweep returns."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
lazy from matplotlib.axes import Axes

from .._data.source import widened
from .._report.plot import draw_curve
from .._report.table import Table, digits_to_part, number, shown_rows
from .._runtime.errors import plain
from .._runtime.public import PICKLE_FORMAT, public, stored_format
from .._runtime.types import Array
from .._selection.label_store import Stripe, labels_at
from .._selection.verdict import Verdict
from .kmeans import KMeans


def completed(model: KMeans, columns: Array | None) -> KMeans:
    """A copy of a swept model, whose centres have the columns too that no row uses."""
    whole = object.__new__(KMeans)
    vars(whole).update(vars(model))
    whole.cluster_centers_ = widened(model.cluster_centers_, columns, model.n_features_in_)
    return whole


@public
class SweepResult:
    """A fitted model for each K, and the verdict on which to use.

    ``result[k]`` is the model for that K.

    Attributes
    ----------
    best_k : int or None
        The chosen K, one of `ks`; None where there is none to choose.
    suggested_k : int
        Always one of `ks`: `best_k` where there is one, and otherwise the most defensible.
    verdict : {"found", "no structure", "range too short"}
        Why.
    is_clear : bool
        Whether the verdict has a wide margin.
    runners_up : tuple of int
        Up to three other K that stand on their own, best first.
    explanation : str
        The verdict in a sentence.
    criterion : str
        The name of what scored the models.
    ks, distortions, scores : arrays
        Each K in rising order, its distortion J, and its score or NaN. The elbow's score is the
        sharpness of the bend.
    stability : array
        For each K, how well clusterings of resampled rows agree, from 0 to 1. It is computed on
        first use or on pickling, and until then the result holds a sample of the rows.

    Examples
    --------
    >>> result = sweep([[0], [2], [9]], [1, 2])
    >>> result.ks.tolist(), result[2].labels_.tolist()
    ([1, 2], [0, 0, 1])
    """

    def __init__(
        self,
        models: dict[int, KMeans],
        labels: list[Stripe],
        columns: Array | None,
        criterion: str,
        verdict: Verdict,
        stability: Callable[[], Array],
    ) -> None:
        # Labels and unused columns take memory only in the models that are looked up.
        self._models, self._labels, self._columns = models, labels, columns
        self._completed: dict[int, KMeans] = {}
        self.criterion = criterion
        self.ks = np.array(list(models))
        self.distortions = np.array([model.distortion_ for model in models.values()])
        self.scores = verdict.scores
        self.best_k = verdict.best_k
        self.suggested_k = verdict.suggested_k
        self._stability: Array | Callable[[], Array] = stability
        self.verdict = verdict.outcome
        self.is_clear = verdict.is_clear
        self.runners_up = verdict.runners_up
        self.explanation = verdict.sentence

    @property
    def stability(self) -> Array:
        """For each K, how well clusterings of resampled rows agree, from 0 to 1."""
        if callable(known := self._stability):
            known = self._stability = known()
        return known

    def __getitem__(self, k: int) -> KMeans:
        if k in self._completed:
            return self._completed[k]
        if k in self._models:
            model = completed(self._models[k], self._columns)
            if self._labels:
                model.labels_ = labels_at(self._labels, list(self).index(k))
                if hasattr(model, "outliers_"):
                    model.outliers_ = np.bincount(model.outliers_, None, len(model.labels_)) > 0
            return self._completed.setdefault(int(k), model)
        if k is None:
            raise KeyError(f"There is no best K to look up. {self.explanation}")
        raise KeyError(f"K = {k!r} was not swept; the result has K = {self.ks}.")

    def __iter__(self) -> Iterator[int]:
        return iter(self._models)

    def __len__(self) -> int:
        return len(self._models)

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw distortion and the criterion against K, mark the chosen K, and return the Axes.

        Parameters
        ----------
        ax : matplotlib Axes or None
            Where to draw. By default, in a new figure.

        Examples
        --------
        >>> sweep([[0], [2], [9]]).plot().get_ylabel()
        'Distortion, J'
        """
        return draw_curve(self, ax)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def __getstate__(self) -> dict[str, Any]:
        return {"format": PICKLE_FORMAT, "attributes": vars(self) | {"_stability": self.stability}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if stored_format(state) == 1:
            sharpest = state["ks"][np.nan_to_num(state["scores"], nan=-np.inf).argmax()]
            added: dict[str, Any] = {"_labels": [], "_columns": None, "_completed": {}}
            added["_stability"] = np.full(len(state["ks"]), np.nan)  # its rows were not stored
            added["suggested_k"] = state["best_k"] or int(sharpest)
            state = {"attributes": state | added}
        vars(self).update(state["attributes"])

    def _table(self) -> Table:
        marks: dict[int | None, str] = dict.fromkeys(self.runners_up, "runner-up")
        marks[self.suggested_k] = "best" if self.best_k else "suggested"
        ks = list(self)
        digits = digits_to_part(self.distortions)
        rows = [
            ["..."] * 3 + [""]
            if i is None
            else [
                str(ks[i]),
                number(self.distortions[i], digits),
                number(self.scores[i]),
                marks.get(ks[i], ""),
            ]
            for i in shown_rows(len(ks), [i for i, k in enumerate(ks) if k in marks])
        ]
        score = "sharpness" if self.criterion == "elbow" else plain(self.criterion)
        return Table(["K", "distortion", score, ""], rows, plain(self.explanation))
