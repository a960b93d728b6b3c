"""fastkm's error and warning, which scikit-learn's classes of the same names catch too."""

import os
import sys
import warnings
from contextlib import suppress
from functools import cache
from importlib import import_module
from typing import Any, cast

from .public import public

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


@public
class NotFittedError(ValueError, AttributeError):
    """Raised where a model is used before it has centres.

    In a program that imports scikit-learn, its class of this name catches it too.

    Examples
    --------
    >>> try:
    ...     KMeans(2).predict([[0, 0]])
    ... except NotFittedError as error:
    ...     print(error)
    This KMeans instance is not fitted yet. Call 'fit' first.
    """


@public
class ConvergenceWarning(UserWarning):
    """Issued where a table has fewer distinct rows than clusters, so that some stay empty.

    In a program that imports scikit-learn, a filter for its class of this name applies too.

    Examples
    --------
    >>> import warnings
    >>> with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
    ...     KMeans(2).fit([[1, 1], [1, 1]]).cluster_sizes_.tolist()
    [2, 0]
    """


def not_fitted(model: object) -> Exception:
    message = f"This {type(model).__name__} instance is not fitted yet. Call 'fit' first."
    error: Exception = _as_caught(NotFittedError)(message)
    return error


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Point at the user's line, however deep the call."""
    if category is ConvergenceWarning:
        category = _as_caught(category)
    warnings.warn(message, category, skip_file_prefixes=(_PACKAGE,))


def plain(name: object) -> str:
    """A user's name for something, with line breaks and terminal codes spelled out."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def _as_caught(own: Any) -> type[Any]:
    """A lazy import counts, since the `except` clause that resolves it is yet to run."""
    lazily = any(name.partition(".")[0] == "sklearn" for name in tuple(sys.lazy_modules))
    if lazily or "sklearn" in sys.modules:
        with suppress(ImportError):
            return _joint_class(own)
    return cast(type[Any], own)


@cache
def _joint_class(own: type[Any]) -> type[Any]:
    theirs = getattr(import_module("sklearn.exceptions"), own.__name__)
    members = {"__module__": "fastkm", "__reduce__": lambda self: (_rebuild, (own, self.args))}
    return type(own.__name__, (own, theirs), members)


def _rebuild(own: type[Exception], args: tuple[Any, ...]) -> Any:
    """For an error that comes back from a worker process."""
    return _as_caught(own)(*args)
