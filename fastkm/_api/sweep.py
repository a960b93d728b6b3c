"""Fit many K at once, and choose among them."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from numbers import Real
from typing import Any

import numpy as np

from .._algorithms.outliers import without_outliers
from .._algorithms.sampling import coreset
from .._algorithms.sampling import sample as plain_sample
from .._algorithms.settings import Settings
from .._data import Rows, Source, as_source, refuse_dask
from .._engine.local import LocalAssignment
from .._runtime.progress import Progress
from .._runtime.random import RandomGenerator, generator
from .._runtime.types import Array
from .._selection import criteria, label_store
from .._selection import curve as _curve
from .._selection import verdict as _verdict
from .._selection.dip_rows import DipRows
from .._selection.stability import stability
from .kmeans import KMeans
from .parameters import MOST_CLUSTERS, settings_of, thread_count, whole
from .sweep_result import SweepResult, completed

DEFAULT_KS = range(1, 21)
SAMPLE_ROWS = 8192  # that the curve is traced on; more sees smaller clusters, and is slower
SAMPLE_ROWS_PER_CLUSTER = 64  # the same, for large K


def sweep(
    X: Any,
    ks: Iterable[int] = DEFAULT_KS,
    *,
    criterion: str | Callable[[KMeans, Any], float] = "elbow",
    sample_weight: Any = None,
    **kmeans_params: Any,
) -> SweepResult:
    """Fit k-means for each K in `ks`, and say which K to use, if any.

    Parameters
    ----------
    X : array or table of shape (n_samples, n_features)
        The rows, as for `KMeans.fit`.
    ks : iterable of int
        The numbers of clusters, in any order. The default stops at the number of rows.
    criterion : {"elbow", "calinski_harabasz", "bic", "silhouette", "gap"} or callable
        What chooses K. A callable is called as ``criterion(model, X)``; higher is better.
    sample_weight : array of shape (n_samples,) or None
        Whole weights count as repeated rows.
    **kmeans_params
        Parameters of `KMeans` other than `n_clusters`, such as `random_state` or `verbose`.

    Returns
    -------
    SweepResult
        The models, their distortions, which never rise with K, and the verdict.

    Examples
    --------
    >>> import numpy as np
    >>> noise = np.random.default_rng(0).normal(size=(300, 2))
    >>> sweep(noise + np.repeat([[0, 0], [9, 0], [0, 9]], 100, axis=0), random_state=0).best_k
    3
    >>> sweep(noise, random_state=0).verdict
    'no structure'
    """
    name = _criterion_name(criterion)
    settings = _checked_settings(kmeans_params)
    rng = generator(settings.random_state)
    threads = thread_count(kmeans_params.get("n_threads"))
    metric = kmeans_params.get("metric", "euclidean")
    nan_policy = kmeans_params.get("nan_policy", "raise")
    if (
        name in criteria.BY_NAME
        and not callable(criterion)
        and (settings.trim or nan_policy != "raise")
    ):
        raise ValueError(
            f"criterion={name!r} cannot take trim or nan_policy: use the elbow or a callable."
        )
    if settings.trim:
        refuse_dask(X, "trim", "compute it first")
    with (
        as_source(X, sample_weight, threads, metric, nan_policy) as given,
        Progress(settings.verbose) as progress,
    ):
        wanted = _checked_ks(DEFAULT_KS[: given.n] if ks is DEFAULT_KS else ks, given)
        rows = given if callable(settings.init) else given.narrowed()
        sample = _sample(rows, wanted[-1], settings.trim, rng)
        traced = _verdict.traced_ks(wanted, sample.n) if criterion == "elbow" else wanted
        curve = _curve.trace(sample, traced, rng, _curve.ROUGH.shown(progress, "sweep"))
        verdict = _elbow(rows, sample, curve, wanted, rng) if criterion == "elbow" else None

        converge = sample.n >= (1 - settings.trim) * rows.n or _curve.is_thorough(settings)
        chosen = verdict and verdict.best_k
        starts = ((curve[k].centers, converge or k == chosen) for k in wanted)
        if settings.algorithm == "fast":  # no iteration may follow to undo the overshoot
            starts = (
                (LocalAssignment(sample, centers).refresh_means(), rest) for centers, rest in starts
            )
        models, scores = {}, []
        labels = label_store.empty_store(rows.n) if isinstance(rows, Rows) else []
        for solution in _curve.solutions(rows, starts, settings, rng, progress):
            k = len(solution.centers)
            rows.check_spread(solution.inertia)
            model = KMeans(k, **kmeans_params)
            # Too few distinct rows deserve one warning, not one for each K.
            model._adopt(solution if k == wanted[-1] else solution._replace(n_empty=0), rows, X)
            if callable(criterion):
                scores.append(_checked_score(criterion(completed(model, rows.columns), X), model))
            if labels:  # those of a Dask array are lazy
                label_store.append(labels, vars(model).pop("labels_"), k, rows.threads)
            if settings.trim:  # few rows, as indices
                model.outliers_ = np.flatnonzero(model.outliers_)
            models[k] = model

        if callable(criterion):
            if np.isnan(scores).all():
                raise ValueError("criterion gave NaN for every K, so none can be chosen.")
            verdict = criteria.highest(name, wanted, np.array(scores))
        elif verdict is None:
            verdict = criteria.BY_NAME[name](
                criteria.Fits(
                    rows,
                    wanted,
                    [m.cluster_centers_ for m in models.values()],
                    np.array([m.distortion_ for m in models.values()]),
                ),
                rng,
            )
        kept = sample.subset(np.arange(sample.n))  # a copy, since the sample may be X itself
    resample = partial(stability, kept, wanted, rng.seed())
    return SweepResult(models, labels, rows.columns, name, verdict, resample)


def _sample(rows: Source, largest_k: int, trim: float, rng: RandomGenerator) -> Rows:
    """The same sample for any range up to the horizon, and a larger one beyond it."""
    k = max(largest_k, _verdict.HORIZON)
    size = max(SAMPLE_ROWS, SAMPLE_ROWS_PER_CLUSTER * k)
    if trim:
        return without_outliers(plain_sample(rows, size, rng), trim, k, rng)
    return coreset(rows, size, k, rng)


def _elbow(
    rows: Source, sample: Rows, curve: _curve.Curve, ks: list[int], rng: RandomGenerator
) -> _verdict.Verdict:
    known = {k: point.centers for k, point in curve.items()}

    def centers(k: int) -> Array:
        if k not in known:
            known[k] = _curve.resize(LocalAssignment(sample, known[max(known)]), k, rng).centers
        return known[k]

    distortions = np.array([point.inertia for point in curve.values()]) / sample.total_weight
    dip_rows, n = DipRows.of(sample, rng), rows.observations
    evidence = _verdict.Evidence(
        np.array(list(curve)), distortions, centers, dip_rows, n, dip_rows.halves(rows.threads)
    )
    return _verdict.by_elbow(ks, evidence)


def _checked_ks(ks: Any, rows: Source) -> list[int]:
    if not isinstance(ks, Iterable) or isinstance(ks, str | bytes):
        raise TypeError(f"ks must hold numbers of clusters, as range(1, 21) does, not be {ks!r}.")
    checked = set()
    for k in chain([ks[-1]] if isinstance(ks, range) and ks else [], ks):  # its end first
        checked.add(k := whole("Each K in ks", k, most=MOST_CLUSTERS))
        rows.require(k)
    if not checked:
        raise ValueError("ks is empty: give at least one number of clusters.")
    return sorted(checked)


def _criterion_name(criterion: Any) -> str:
    if callable(criterion):
        name = str(getattr(criterion, "__name__", ""))
        return name if name.isidentifier() and name != "elbow" else "custom"
    names = ("elbow", *criteria.BY_NAME)
    if not isinstance(criterion, str) or criterion not in names:
        raise ValueError(f"criterion must be one of {names} or a callable, not {criterion!r}.")
    return criterion


def _checked_settings(params: dict[str, Any]) -> Settings:
    if "n_clusters" in params:
        raise TypeError("sweep takes its numbers of clusters as ks, not as n_clusters.")
    settings = settings_of(KMeans(**params))
    if not (isinstance(settings.init, str) or callable(settings.init)):
        raise ValueError("An array as init suits one K only: give sweep a name or a callable.")
    return settings


def _checked_score(score: Any, model: KMeans) -> float:
    if isinstance(score, np.ndarray | np.bool_) and not score.ndim:
        score = score.item()
    if not isinstance(score, Real):
        raise TypeError(
            f"criterion must return a number, but gave a {type(score).__name__} for "
            f"K = {model.n_clusters}."
        )
    return float(score)
