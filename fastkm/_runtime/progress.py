"""The progress bar for ``verbose=1``."""

from collections.abc import Callable
from typing import NoReturn, Self

lazy from tqdm import tqdm


class Progress:
    """Counts passes, and shows the phase and the current J. Silent unless `verbose`."""

    def __init__(self, verbose: bool, unit: str = "passes", total: int | None = None) -> None:
        self.bar: tqdm[NoReturn] | None = None
        if verbose:
            self.bar = tqdm(desc="seeding", unit=f" {unit}", total=total)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def phase(self, name: str) -> Callable[[float], None] | None:
        """Start a phase; return what its iterations report J to, if anyone is watching."""
        if self.bar is None:
            return None
        self.bar.set_description_str(name)
        return self._show

    def _show(self, distortion: float) -> None:
        assert self.bar is not None
        self.bar.set_postfix_str(f"J={distortion:.6g}", refresh=False)
        self.bar.update()
