"""What a fit was asked for."""

from typing import Any, NamedTuple

from .._engine.limited import Limits
from .._engine.lloyd import StoppingRule


class Settings(NamedTuple):
    k: int
    init: Any  # a name, a callable or centres
    n_init: int | None  # None leaves it to the algorithm
    stop: StoppingRule
    algorithm: str
    random_state: Any
    verbose: bool
    extra_iter: int = 0
    trim: float = 0
    limits: Limits | None = None
