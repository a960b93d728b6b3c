"""scikit-learn's estimator protocol, without importing scikit-learn."""

from __future__ import annotations

import inspect
import sys
import warnings
from typing import Any, Self

PICKLE_FORMAT = 1


class NotFittedError(ValueError, AttributeError):
    """Raised in place of scikit-learn's class of this name where that is not loaded."""


class ConvergenceWarning(UserWarning):
    """Issued in place of scikit-learn's class of this name where that is not loaded."""


def _as_caught(own: type[Any]) -> Any:
    return getattr(sys.modules.get("sklearn.exceptions"), own.__name__, own)


def not_fitted(model: object) -> Exception:
    message = f"This {type(model).__name__} instance is not fitted yet. Call 'fit' first."
    error: Exception = _as_caught(NotFittedError)(message)
    return error


def warn_convergence(message: str) -> None:
    warnings.warn(message, _as_caught(ConvergenceWarning), stacklevel=4)


class Estimator:
    """Parameters, printing and pickling."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters by name."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change parameters by name, and return the estimator."""
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(f"Invalid parameter {min(unknown)!r} for {type(self).__name__}.")
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        defaults = inspect.signature(type(self)).parameters
        shown = {name: repr(value) for name, value in self.get_params().items()}
        changed = (f"{n}={text}" for n, text in shown.items() if text != repr(defaults[n].default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __getstate__(self) -> dict[str, Any]:
        return {"format": PICKLE_FORMAT, "attributes": vars(self).copy()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] > PICKLE_FORMAT:
            raise ValueError(f"This model has format {state['format']}: upgrade fastkm to open it.")
        vars(self).update(state["attributes"])
