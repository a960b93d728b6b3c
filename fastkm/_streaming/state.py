"""What a model remembers of a stream. The names of its fields are part of the pickle format."""

from typing import Any, NamedTuple

from .._runtime.types import Array

# Rows, their weights, and the clusters in whose means they were counted. The rows are an array, or
# the three arrays of a CSR matrix.
type Block = tuple[Any, Array, Array]


class Stream(NamedTuple):
    centers: Array
    offsets: Array  # from each centre to its running mean, which is neither rounded nor scaled
    weights: Array  # behind each mean
    inertia: float  # of all rows, each in the cluster that it is counted in
    blocks: tuple[Block, ...]  # the sample
    n_sampled: int
    searched: tuple[float, float, float]  # the last search's total weight, J and rows a cluster
    recent: Array  # the weight that each cluster has gained since then
    n_recent: int
    drifts_until: float  # a total weight
    wait: int  # rows to go before a search is allowed
    seed: int

    def faded(self, decay: float) -> Stream:
        """With every weight that much less. Below 1e-30, nothing earlier could show anyway."""
        if decay == 1:
            return self
        decay, (weight, *rest) = max(decay, 1e-30), self.searched
        return self._replace(
            weights=self.weights * decay,
            inertia=self.inertia * decay,
            blocks=tuple((rows, each * decay, owners) for rows, each, owners in self.blocks),
            searched=(weight * decay, rest[0], rest[1]),
            recent=self.recent * decay,
            drifts_until=self.drifts_until * decay,
        )

    def state(self) -> dict[str, Any]:
        """What a model must keep besides its centres: numbers and plain arrays."""
        return dict(zip(self._fields[1:], self[1:], strict=True))
