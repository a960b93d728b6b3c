"""The progress bar for ``verbose=1``."""

from typing import NoReturn, Self

lazy from tqdm import tqdm

from ._data import Assignment
from ._lloyd import StoppingRule


class Progress:
    """Counts passes, and shows the phase and the current J. Silent unless `verbose`."""

    def __init__(self, verbose: bool) -> None:
        self.bar: tqdm[NoReturn] | None = None
        if verbose:
            self.bar = tqdm(desc="seeding", unit=" passes")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    def phase(self, name: str, stop: StoppingRule) -> StoppingRule:
        """Start a phase; return `stop` with its iterations reporting here."""
        if self.bar is None:
            return stop
        self.bar.set_description_str(name)
        return stop._replace(watch=self._show)

    def _show(self, partition: Assignment) -> None:
        assert self.bar is not None
        distortion = partition.inertia / partition.tally.weight
        self.bar.set_postfix_str(f"J={distortion:.6g}", refresh=False)
        self.bar.update()
