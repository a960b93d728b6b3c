"""scikit-learn's estimator protocol, without importing scikit-learn."""

import inspect
import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, Self, cast

import numpy as np

from .._data import is_dask
from .._data.frames import index_digest
from .._runtime.errors import not_fitted, plain, warn
from .._runtime.public import PICKLE_FORMAT, stored_format
from .._runtime.types import Array

OUTPUTS = ("default", "pandas", "polars")
WEIGHTED_METHODS = ("fit", "partial_fit", "score")
UNCHANGED = "$UNCHANGED$"  # scikit-learn's marker for a request that is left as it is
MOST_NAMES = 5  # listed in an error


def check_names(model: object, names: Array | None) -> None:
    """Compare X's column names with those of the fit, in the words that users filter on."""
    fitted, title = getattr(model, "feature_names_in_", None), type(model).__name__
    if fitted is None:
        if names is not None:
            warn(f"X has feature names, but {title} was fitted without feature names")
    elif names is None:
        warn(f"X does not have valid feature names, but {title} was fitted with feature names")
    elif not np.array_equal(names, fitted):
        changes = _listed("unseen at fit time", set(names) - set(fitted))
        changes += _listed("seen at fit time, yet now missing", set(fitted) - set(names))
        raise ValueError(
            "The feature names should match those that were passed during fit.\n"
            + (changes or "Feature names must be in the same order as they were in fit.\n")
        )


def _listed(title: str, names: set[str]) -> str:
    shown = [*map(plain, sorted(names)[:MOST_NAMES])] + ["..."] * (len(names) > MOST_NAMES)
    return f"Feature names {title}:\n" + "".join(f"- {name}\n" for name in shown) if names else ""


def _global_setting(name: str, default: str) -> str:
    sklearn = sys.modules.get("sklearn")
    return str(sklearn.get_config()[name]) if sklearn else default


class _Unavailable(ValueError, AttributeError):
    """To scikit-learn the method is absent, and to a caller the parameters are at fault."""


def available[F: Callable[..., Any]](obstacle: Callable[[Any], str]) -> Callable[[F], F]:
    """For a method that a model lacks wherever ``obstacle(model)`` names a reason."""

    class Method:
        def __init__(self, function: F) -> None:
            self.function = function

        def __get__(self, model: object, owner: type) -> Any:
            if model is not None and (reason := obstacle(model)):
                raise _Unavailable(f"{self.function.__name__} does not work with {reason}.")
            return self.function.__get__(model, owner)

    return cast(Callable[[F], F], Method)


class Estimator:
    """Parameters, printing, pickling, and what pipelines and searches ask of a clusterer.

    Methods that only scikit-learn calls may import it, because it is loaded by then.
    """

    cluster_centers_: Array

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters by name.

        Parameters
        ----------
        deep : bool
            Ignored: no parameter is an estimator.

        Examples
        --------
        >>> KMeans(3).get_params()["n_clusters"]
        3
        """
        parameters = inspect.signature(type(self)).parameters.values()
        return {p.name: getattr(self, p.name) for p in parameters if p.kind != p.VAR_KEYWORD}

    def set_params(self, **params: Any) -> Self:
        """Change parameters by name, and return the estimator.

        Parameters
        ----------
        **params
            Any of the constructor's. The next fit checks their values.

        Examples
        --------
        >>> KMeans().set_params(n_clusters=3)
        KMeans(n_clusters=3)
        """
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"Invalid parameter {min(unknown)!r} for {type(self).__name__}.")
        vars(self).update(params)
        return self

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns of `transform`: "kmeans0", "kmeans1" and so on.

        Parameters
        ----------
        input_features : array of str or None
            Only checked against the columns of the fit.

        Examples
        --------
        >>> model = KMeans.from_centers([[0, 0], [6, 8]])
        >>> model.get_feature_names_out().tolist()
        ['kmeans0', 'kmeans1']
        """
        if not self.__sklearn_is_fitted__():
            raise not_fitted(self)
        k, d = np.shape(self.cluster_centers_)
        if input_features is not None:
            if not np.array_equal(
                getattr(self, "feature_names_in_", input_features), input_features
            ):
                raise ValueError("input_features is not equal to feature_names_in_")
            if len(input_features) != d:
                raise ValueError(
                    f"input_features should have length equal to number of features ({d}), "
                    f"got {len(input_features)}"
                )
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(k)], object)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Make `transform` return a "pandas" or "polars" frame, or by "default" an array.

        Parameters
        ----------
        transform : {"default", "pandas", "polars"} or None
            None changes nothing.

        Examples
        --------
        >>> model = KMeans.from_centers([[0, 0], [6, 8]])
        >>> model.set_output(transform="polars").transform([[0, 8]]).columns
        ['kmeans0', 'kmeans1']
        """
        if transform is not None:
            if transform not in OUTPUTS:
                raise ValueError(f"transform must be one of {OUTPUTS}, not {transform!r}.")
            self._sklearn_output_config = {"transform": transform}
        return self

    def _as_output(self, values: Array, X: Any) -> Any:
        own = getattr(self, "_sklearn_output_config", None)
        output = own["transform"] if own else _global_setting("transform_output", "default")
        if output == "default":
            return values
        library, names = import_module(output), list(self.get_feature_names_out())
        if output == "polars":
            return library.DataFrame(values, schema=names, orient="row")
        index = X.index if isinstance(X, library.DataFrame) else None
        return library.DataFrame(values, index, names, copy=False)

    def set_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say whether, or under what name, scikit-learn should route weights to `fit`.

        Parameters
        ----------
        sample_weight : bool, str or None
            True passes them on, False does not, None makes them an error, and a string names them.

        Examples
        --------
        >>> model = KMeans().set_fit_request(sample_weight="w")
        >>> model.get_metadata_routing().fit.requests
        {'sample_weight': 'w'}
        """
        return self._request("fit", sample_weight)

    def set_partial_fit_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say whether, or under what name, scikit-learn should route weights to `partial_fit`.

        Parameters
        ----------
        sample_weight : bool, str or None
            True passes them on, False does not, None makes them an error, and a string names them.

        Examples
        --------
        >>> model = KMeans().set_partial_fit_request(sample_weight="w")
        >>> model.get_metadata_routing().partial_fit.requests
        {'sample_weight': 'w'}
        """
        return self._request("partial_fit", sample_weight)

    def set_score_request(self, *, sample_weight: bool | str | None = UNCHANGED) -> Self:
        """Say whether, or under what name, scikit-learn should route weights to `score`.

        Parameters
        ----------
        sample_weight : bool, str or None
            True passes them on, False does not, None makes them an error, and a string names them.

        Examples
        --------
        >>> model = KMeans().set_score_request(sample_weight="w")
        >>> model.get_metadata_routing().score.requests
        {'sample_weight': 'w'}
        """
        return self._request("score", sample_weight)

    def _request(self, method: str, alias: bool | str | None) -> Self:
        if alias != UNCHANGED:
            if alias not in (True, False, None) and not str(alias).isidentifier():
                raise ValueError(
                    f"sample_weight must be True, False, None or a name, not {alias!r}."
                )
            self._requests: dict[str, Any] = {**getattr(self, "_requests", {}), method: alias}
        return self

    def get_metadata_routing(self) -> Any:
        """Return the requests for weights, as scikit-learn's ``MetadataRequest``.

        Examples
        --------
        >>> list(KMeans().get_metadata_routing().fit.requests)
        ['sample_weight']
        """
        module = import_module("sklearn.utils.metadata_routing")
        routing, asked = (
            module.MetadataRequest(type(self).__name__),
            vars(self).get("_requests", {}),
        )
        unasked = import_module("sklearn").get_config().get("enable_metadata_auto_requests") or None
        for method in WEIGHTED_METHODS:
            alias = asked.get(method, unasked)
            getattr(routing, method).add_request(param="sample_weight", alias=alias)
        return routing

    def __sklearn_clone__(self) -> Self:
        clone = type(self)(**import_module("sklearn").clone(self.get_params(False), safe=False))
        for name in vars(self).keys() & {"_sklearn_output_config", "_requests"}:
            setattr(clone, name, getattr(self, name).copy())
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cluster_centers_")

    def __sklearn_tags__(self) -> Any:
        utils, omits = import_module("sklearn.utils"), getattr(self, "nan_policy", "") == "omit"
        return utils.Tags(
            estimator_type="clusterer",
            target_tags=utils.TargetTags(required=False),
            transformer_tags=utils.TransformerTags(preserves_dtype=["float64", "float32"]),
            input_tags=utils.InputTags(sparse=not omits, allow_nan=omits),
        )

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        """For notebooks: scikit-learn's diagram where that is loaded, and text otherwise."""
        bundle = {"text/plain": repr(self)}
        if _global_setting("display", "text") == "diagram":
            bundle["text/html"] = import_module("sklearn.utils").estimator_html_repr(self)
        return bundle

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{n}={text}" for n, text in shown.items() if text != repr(defaults[n].default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        attributes = vars(self).copy()
        if is_dask(attributes.get("labels_")):  # a recipe that holds X, and names private code
            del attributes["labels_"]
        if "_row_index" in attributes:
            attributes["_row_index"] = index_digest(attributes["_row_index"])
        return {"format": PICKLE_FORMAT, "attributes": attributes}

    def __setstate__(self, state: dict[str, Any]) -> None:
        attributes = state["attributes"]
        if stored_format(state) == 1 and attributes.keys() >= {"cluster_sizes_", "distortion_"}:
            # Format 1 kept only the total weight, as the inertia over the distortion.
            sizes, distortion = attributes["cluster_sizes_"], attributes["distortion_"]
            each = attributes["inertia_"] / distortion / sizes.sum() if distortion else 1.0
            attributes["_cluster_weights"] = sizes * each
            attributes["history_"] = np.array([distortion])
        if stored_format(state) < PICKLE_FORMAT:  # some parameters are newer than the pickle
            parameters = inspect.signature(type(self)).parameters.values()
            vars(self).update({p.name: p.default for p in parameters if p.default is not p.empty})
        vars(self).update(attributes)
