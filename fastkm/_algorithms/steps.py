"""The steps that a plan is made of."""

from dataclasses import dataclass, field

from .presets import Preset


@dataclass(frozen=True)
class Sample:
    """Work on rows drawn by weight, or on all rows of a table that is hardly larger."""

    size: int
    approximate: bool = True


@dataclass(frozen=True)
class Coreset:
    """Work on a sample that is sure to hold small distant groups. It costs a pass.

    A `light` one goes by the distance to one centre, so that its pass is short.
    """

    size: int
    approximate: bool = True
    light: bool = False


@dataclass(frozen=True)
class Seed:
    """Choose first centres as `init` says."""

    trials: int | None = None
    sort: bool = False


@dataclass(frozen=True)
class Optimal1D:
    """Solve one column exactly."""


@dataclass(frozen=True)
class Search:
    """Breathe, from seeds or else on all rows, unless the clusters found so far are plain."""

    preset: Preset = field(repr=False)
    on_all_rows: bool = False
    approximate: bool = False  # on all rows


@dataclass(frozen=True)
class Evolve:
    """Run restarts and swaps side by side. Where float32 is too coarse, seed and search."""

    preset: Preset = field(repr=False)
    ranks: bool = field(default=True, repr=False)  # the last trials, on all rows that it is given


@dataclass(frozen=True)
class Thin:
    """Work on a light coreset of the coreset, until the step that trains."""

    size: int


@dataclass(frozen=True)
class DropOutliers:
    """Work without the rows that seem to be the ones to trim."""


@dataclass(frozen=True)
class Balance:
    """Iterate within the limits on size, from so many sets of centres, and keep the best."""

    tries: int


@dataclass(frozen=True)
class Train:
    """A few over-relaxed iterations."""

    max_iter: int


@dataclass(frozen=True)
class TwoLevels:
    """Cluster coarsely, then each coarse cluster on its own."""


@dataclass(frozen=True)
class Converge:
    """Lloyd's iterations on all rows, until the caller's stopping rule is met."""

    sort: bool = False


@dataclass(frozen=True)
class Label:
    """One pass over the table as it was given, which moves only the centres of empty clusters."""

    sort: bool = False


type Draw = Sample | Coreset | Thin | DropOutliers
type Improve = Evolve | Search | Balance | Train | TwoLevels
type Step = Draw | Seed | Optimal1D | Improve | Converge | Label
