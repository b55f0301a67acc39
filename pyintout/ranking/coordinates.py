"""`Coordinates`: encoded rows, with the metric that applies to each column."""

from collections.abc import Callable
from typing import NamedTuple, Self

from pyintout._utils.arrays import FloatArray, IndexArray
from pyintout._utils.threads import map_in_threads
lazy from pyintout.ranking.distances import allocate_condensed, get_row_offset
lazy from pyintout.ranking.kernels import pairwise

# Terms per task: few enough that its distances are still in cache when they are read next.
_BLOCK_TERMS = 1 << 22
_MIN_BLOCK_ROWS = 8


class Coordinates(NamedTuple):
    """The input of the distance kernel. `codes` defines the values of `terms` and `scaling`."""

    columns: FloatArray  # p × n
    terms: IndexArray
    weights: FloatArray
    scaling: int
    degree: float = 0.0  # Minkowski's exponent; 0 for any other metric.
    power: float = 1.0

    @property
    def n_rows(self) -> int:
        """The number of rows, n."""
        return int(self.columns.shape[1])

    def take(self, rows: IndexArray) -> Self:
        """Select the rows at the given indices."""
        return type(self)(self.columns.take(rows, axis=1), *self[1:])

    def compute_condensed(self) -> FloatArray:
        """Return all the distances, read-only."""
        out = allocate_condensed(self.n_rows)

        def fill_block(start: int, stop: int) -> None:
            pairwise.fill_distances(out, self, start, stop, pairwise.create_buffer(self))

        run_on_row_blocks(fill_block, self.n_rows, len(self.terms), None)
        out.setflags(write=False)
        return out


def run_on_row_blocks(
    function: Callable[[int, int], None], row_count: int, terms_per_pair: int, n_threads: int | None
) -> None:
    """Call ``function(start, stop)`` in threads, on row blocks with similar numbers of pairs."""
    if get_row_offset(row_count, row_count) * terms_per_pair * 16 <= _BLOCK_TERMS:
        function(0, row_count)
        return
    edges = [0]
    while (start := edges[-1]) < row_count:
        block_size = min(_BLOCK_TERMS // (terms_per_pair * (row_count - start)), row_count // 8)
        edges.append(min(row_count, start + max(_MIN_BLOCK_ROWS, block_size)))
    map_in_threads(lambda i: function(edges[i], edges[i + 1]), range(len(edges) - 1), n_threads)
