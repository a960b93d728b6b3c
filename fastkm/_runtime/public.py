"""What public classes share: the name that pickles hold, and the number of their format."""

from typing import Any

PICKLE_FORMAT = 2


class _PublicModule(str):
    """Reads "fastkm", and finds the defining module in ``sys.modules``.

    pickle writes a class's `__module__`, and `inspect` looks it up to find the source. The first
    must outlast any move of the code, and the second must follow it.
    """

    defining: str

    def __hash__(self) -> int:
        return hash(self.defining)

    def __eq__(self, other: object) -> bool:
        return other in ("fastkm", self.defining)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, ("fastkm",)


def public[T: type[Any]](cls: T) -> T:
    """Make pickles and tracebacks name the class as ``fastkm.Name``."""
    module, line = _PublicModule("fastkm"), cls.__firstlineno__
    module.defining = cls.__module__
    cls.__module__ = module
    cls.__firstlineno__ = line  # which setting the module has removed
    return cls


def stored_format(state: dict[str, Any]) -> int:
    """The format of a pickled state. Sweep results had no number in format 1."""
    number: int = state.get("format", 1)
    if number > PICKLE_FORMAT:
        raise ValueError(f"This pickle has format {number}: upgrade fastkm to open it.")
    return number
