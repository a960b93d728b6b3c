"""Clusters described in the units and names of a table."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
lazy import narwhals

from .._data import refuse_dask
from .._data.frames import as_frame
from .._data.validate import as_weights, is_sparse
from .._runtime.errors import not_fitted, plain
from .._runtime.public import PICKLE_FORMAT, public, stored_format
from .._runtime.types import Array
from . import statistics
from .matching import labels_of
from .table import Table, digits_to_part, number, shown_rows

MOST_COLUMNS = 6  # printed; the arrays hold them all
TRAITS, TERMS = 3, 8  # printed for each cluster
SLIGHT = 0.25  # a contrast that is not worth printing


@public
class Summary(NamedTuple):
    """Each cluster's size and share of the rows, its figures in each column, and what stands out.

    `means`, `minima` and `maxima` have a row for each cluster and a column for each name in
    `columns`. Missing values are left out; NaN stands where a cluster has no others. `contrasts`
    has that shape too: a cluster's mean less that of all other rows, in standard deviations of the
    column. `weights` holds each cluster's total weight. `categories` maps each text or categorical
    column to its commonest values, and each of those to its share of each cluster.

    Examples
    --------
    >>> X = [[0], [2], [9]]
    >>> KMeans(2).fit(X).summary(X).means.tolist()
    [[1.0], [9.0]]
    """

    columns: list[str]
    sizes: Array
    shares: Array
    means: Array
    minima: Array
    maxima: Array
    weights: Array | None = None  # these are missing from a summary stored in format 1
    contrasts: Array | None = None
    categories: dict[str, dict[str, Array]] | None = None
    is_sparse: bool = False

    def distinctive(self, cluster: int, n: int = 5) -> list[tuple[str, float]]:
        """Return what most sets a cluster apart: names, each with its contrast.

        A category is named as ``column = value``. For sparse rows these are the top terms: those
        whose mean most exceeds that of the other rows, with that excess.

        Parameters
        ----------
        cluster : int
            The cluster's label.
        n : int
            The most names to return.

        Examples
        --------
        >>> X = [[0, 5], [0, 6], [9, 5], [9, 6]]
        >>> KMeans(2).fit(X).summary(X, feature_names=["age", "rooms"]).distinctive(1)
        [('age', 2.0)]
        """
        if not isinstance(cluster, int | np.integer) or not 0 <= cluster < len(self.sizes):
            raise ValueError(f"cluster must be from 0 to {len(self.sizes) - 1}, not {cluster!r}.")
        if not isinstance(n, int | np.integer) or n < 0:
            raise ValueError(f"n must be an integer of at least 0, not {n!r}.")
        names, table = self._traits()
        ranks = table[cluster] if self.is_sparse else np.abs(table[cluster])
        order = np.argsort(-ranks, kind="stable")[:n]
        return [(names[j], float(table[cluster, j])) for j in order if ranks[j] > 0]

    def to_frame(self, library: str = "pandas") -> Any:
        """Return `to_dict` as a data frame, with a row for each cluster.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}
            Whose frame.

        Examples
        --------
        >>> X = [[0], [2], [9]]
        >>> KMeans(2).fit(X).summary(X).to_frame()["size"].tolist()
        [2, 1]
        """
        if library not in (libraries := ("pandas", "polars", "pyarrow")):
            raise ValueError(f"library must be one of {libraries}, not {library!r}.")
        backend: Any = library
        return narwhals.from_dict(self.to_dict(), backend=backend).to_native()

    def to_dict(self) -> dict[str, Array]:
        """Return the figures as columns, for ``pandas.DataFrame`` or ``polars.DataFrame``.

        Examples
        --------
        >>> X = [[0], [2], [9]]
        >>> KMeans(2).fit(X).summary(X).to_dict()["x0 mean"].tolist()
        [1.0, 9.0]
        """
        table = {"cluster": np.arange(len(self.sizes)), "size": self.sizes, "share": self.shares}
        if self._is_weighted():
            table["weight"] = np.asarray(self.weights)
        for j, name in enumerate(self.columns):
            for figure, values in ("mean", self.means), ("min", self.minima), ("max", self.maxima):
                table[f"{name} {figure}"] = values[:, j]
        return table | {f"{name} share": shares for name, shares in self._categories().items()}

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()

    def __getstate__(self) -> dict[str, int]:
        return {"format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, int]) -> None:
        stored_format(state)

    def _is_weighted(self) -> bool:
        return self.weights is not None and not np.array_equal(self.weights, self.sizes)

    def _categories(self) -> dict[str, Array]:
        return {
            f"{name} = {value}": shares
            for name, values in (self.categories or {}).items()
            for value, shares in values.items()
        }

    def _traits(self) -> tuple[list[str], Array]:
        """Columns and categories, and each cluster's contrast in them."""
        weights = self.shares[:, None]
        if self.is_sparse:
            means = np.nan_to_num(self.means)
            excess = (means - self.shares @ means) / np.where(weights < 1, 1 - weights, np.inf)
            return self.columns, excess
        table, categories = self.contrasts, self._categories()
        if table is None:
            table = statistics.contrasts(self.means, np.zeros(1), weights)
        shares = np.array(list(categories.values())).reshape(-1, len(weights)).T
        others = statistics.contrasts(shares, weights * shares * (1 - shares), weights)
        return [*self.columns, *categories], np.hstack([table, others])

    def _table(self) -> Table:
        names, traits = self._traits()
        strengths = np.abs(traits[:, : len(self.columns)]).max(axis=0)
        chosen = np.sort(
            np.argsort(-strengths, kind="stable")[: MOST_COLUMNS * (not self.is_sparse)]
        )
        header = ["cluster", "size", "share", *(plain(names[j]) for j in chosen)]
        shown = shown_rows(len(self.sizes))
        clusters = [i for i in shown if i is not None]
        digits = {j: digits_to_part(self.means[clusters, j]) for j in chosen}
        rows = [
            ["..."] * len(header)
            if i is None
            else [str(i), f"{self.sizes[i]:,}", f"{self.shares[i]:.1%}"]
            + [self._cell(i, j, n) for j, n in digits.items()]
            for i in shown
        ]
        notes = ["Columns show: mean (least to greatest)."] * bool(len(chosen))
        if hidden := len(self.columns) - len(chosen):
            notes.append(f"{hidden:,} more columns are in to_dict().")
        if self._is_weighted():
            notes.append("Shares and means go by weight.")
        lines = [f"{i}: {self._stands_out(i, names, traits[i])}" for i in clusters]
        title = "Top terms:" if self.is_sparse else "What sets each cluster apart:"
        return Table(header, rows, "\n".join([" ".join(notes), title, *lines]))

    def _stands_out(self, i: int, names: list[str], traits: Array) -> str:
        if self.is_sparse:
            order = np.argsort(-traits, kind="stable")[:TERMS]
            return ", ".join(plain(names[j]) for j in order if traits[j] > 0) or "nothing"
        phrases, categories = [], self._categories()
        # That a category is rare here says less than which one is common.
        ranks: Array = np.where(np.arange(len(traits)) < len(self.columns), abs(traits), traits)
        for j in np.argsort(-ranks, kind="stable").tolist()[:TRAITS]:
            if ranks[j] >= SLIGHT and j >= len(self.columns):
                phrases.append(f"{plain(names[j])} ({categories[names[j]].item(i):.0%})")
            elif ranks[j] >= SLIGHT:
                side = "high" if traits[j] > 0 else "low"
                phrases.append(f"{side} {plain(names[j])} ({traits[j]:+.1f} SD)")
        return ", ".join(phrases) or "nothing"

    def _cell(self, i: int, j: int, digits: int) -> str:
        mean, least, most = (
            number(a[i, j], digits) for a in (self.means, self.minima, self.maxima)
        )
        return mean and f"{mean} ({least} to {most})"


def summarize(model: Any, X: Any, sample_weight: Any, feature_names: Any, threads: int) -> Summary:
    """Describe the clusters by X: any table with the training rows."""
    if not hasattr(model, "cluster_centers_"):
        raise not_fitted(model)
    refuse_dask(X, "summary", "pass X.compute(), or group its rows by labels_ in Dask")
    n, names, pieces = statistics.numbers_of(X)
    if feature_names is not None:
        names = _checked_names(feature_names, len(names), X)
    weights = as_weights(sample_weight, n)
    weights = np.broadcast_to(1.0, n) if weights is None else weights
    labels, k = labels_of(model, X, n, threads), len(model.cluster_centers_)
    if hasattr(model, "outliers_"):  # they moved no centre, so they describe none
        weights = weights * ~model.outliers_
    sizes, totals = np.bincount(labels, minlength=k), np.bincount(labels, weights, k)
    found = statistics.figures(pieces, len(names), labels, weights, totals, is_sparse(X))
    categories = {
        name: dict(zip(values, shares.T, strict=True))
        for name, values, shares in statistics.categories_of(X, labels, weights, totals)
    }
    shares = totals / totals.sum()
    return Summary(
        names, sizes, shares, *found[:3], totals, found.contrasts, categories, is_sparse(X)
    )


def _checked_names(names: Any, d: int, X: Any) -> list[str]:
    if as_frame(X) is not None:
        raise ValueError("feature_names is for arrays: a data frame names its own columns.")
    if np.shape(names) != (d,):
        raise ValueError(
            f"feature_names must list the names of X's {d} columns in order, as "
            f"get_feature_names_out() does, but has shape {np.shape(names)}."
        )
    texts = [str(name) for name in names]
    ((commonest, count),) = Counter(texts).most_common(1)
    if count > 1:
        raise ValueError(f"feature_names has {commonest!r} {count} times: make the names distinct.")
    return texts
