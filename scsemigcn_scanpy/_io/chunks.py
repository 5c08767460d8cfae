"""One way to pass over a matrix by rows, whether it is in memory, on disk or a Dask array."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from scipy import sparse

from .._linalg import blocks
from .._linalg.blocks import Block

T = TypeVar("T")

# A dense chunk of this many float32 values takes 134 MB.
CHUNK_VALUES = 2**25


@dataclass(frozen=True)
class Chunks:
    """The chosen `columns` (all, if None) of `matrix`."""

    matrix: Any
    columns: np.ndarray | None = None

    def map(self, function: Callable[[Block, slice], T], only: np.ndarray | None = None) -> list[T]:
        """`function(block, rows)` for each chunk in order; with `only`, for those that hold such a row.

        The function must not write to its block. For a Dask array it runs on the workers.
        """
        n_rows, n_columns = self.matrix.shape
        if is_dask(self.matrix):
            edges = np.cumsum([0, *self.matrix.chunks[0]])
        else:
            edges = np.append(np.arange(0, n_rows, max(1, CHUNK_VALUES // n_columns)), n_rows)
        wanted = np.flatnonzero(np.diff(edges) if only is None else np.histogram(only, edges - 0.5)[0])
        spans = {i: slice(int(edges[i]), int(edges[i + 1])) for i in wanted}
        if is_dask(self.matrix):
            import dask

            parts = self.matrix.rechunk({1: -1}).to_delayed().ravel()
            shared = dask.delayed(function, traverse=False), dask.delayed(self.columns)
            return list(dask.compute(*(dask.delayed(_visit)(*shared, parts[i], s) for i, s in spans.items())))
        # numpy and scipy release the interpreter lock, so threads use every core that torch may use.
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            return list(pool.map(lambda s: _visit(function, self.columns, self._part(s), s), spans.values()))

    def rows(self, index: np.ndarray) -> Block:
        """The rows at these positions, in this order. They must not be written to."""
        if self._in_memory():
            every = np.array_equal(index, np.arange(self.matrix.shape[0]))
            return _visit(
                lambda block, _: block,
                self.columns,
                self.matrix if every else self.matrix[index],
                slice(None),
            )
        wanted, order = np.unique(index, return_inverse=True)
        block = blocks.stack(self.map(partial(_take, wanted), only=wanted))
        return block if np.array_equal(wanted, index) else block[order]

    def _part(self, rows: slice) -> Any:
        matrix = self.matrix
        if not sparse.issparse(matrix) or matrix.format != "csr":
            return matrix[rows]
        # scipy's own slicing looks at every entry, twice.
        starts = matrix.indptr[rows.start : rows.stop + 1]
        stored = slice(starts[0], starts[-1])
        return sparse.csr_matrix(
            (matrix.data[stored], matrix.indices[stored], starts - starts[0]),
            (len(starts) - 1, matrix.shape[1]),
        )

    def _in_memory(self) -> bool:
        return isinstance(self.matrix, np.ndarray) or sparse.issparse(self.matrix)


def is_dask(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")


def _visit(function: Callable[[Block, slice], T], columns: np.ndarray | None, part: Any, rows: slice) -> T:
    if sparse.issparse(part):
        part = sparse.csr_matrix(part)
        block = sparse.csr_matrix(
            (part.data.astype(np.float32, copy=False), part.indices, part.indptr), part.shape
        )
        if not block.has_canonical_format:
            block = block.copy()
            block.sum_duplicates()
    else:
        block = np.asarray(part, dtype=np.float32)
    return function(block if columns is None else block[:, columns], rows)


def _take(wanted: np.ndarray, block: Block, rows: slice) -> Block:
    return block[wanted[(wanted >= rows.start) & (wanted < rows.stop)] - rows.start]
