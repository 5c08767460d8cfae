"""Blocks of expression: some cells by all genes, float32, dense or CSR."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
import torch
from scipy import sparse

from . import csr
from .run import CPU

Block: TypeAlias = np.ndarray | sparse.csr_matrix


def stored(block: Block) -> np.ndarray:
    """The values that the block holds, which leaves out the zeros of a sparse one."""
    return block.data if sparse.issparse(block) else np.asarray(block)  # type: ignore[return-value]


def apply(block: Block, function: Callable[[np.ndarray], np.ndarray]) -> Block:
    """A new block of `function(value)`, for a function that maps zero to zero."""
    if isinstance(block, np.ndarray):
        return function(block)
    return sparse.csr_matrix((function(block.data), block.indices, block.indptr), block.shape)


def row_sums(block: Block) -> np.ndarray:
    return block @ np.ones(block.shape[1], np.float32)


def column_means(block: Block) -> np.ndarray:
    return block.T @ np.full(block.shape[0], 1 / block.shape[0])


def scale_rows(block: Block, factors: np.ndarray) -> Block:
    factors = factors.astype(np.float32)
    if isinstance(block, np.ndarray):
        return block * factors[:, None]
    return apply(block, lambda values: values * np.repeat(factors, np.diff(block.indptr)))


def dense(block: Block) -> np.ndarray:
    return block if isinstance(block, np.ndarray) else block.toarray()


def stack(blocks: Sequence[Block]) -> Block:
    return np.vstack(blocks) if isinstance(blocks[0], np.ndarray) else sparse.vstack(blocks, format="csr")


def product(block: Block, dense: np.ndarray) -> np.ndarray:
    """`block @ dense`, on all of torch's threads."""
    return csr.product(tensor(block), torch.tensor(dense, dtype=torch.float32)).numpy()


def tensor(block: Block) -> torch.Tensor:
    return (
        torch.from_numpy(np.require(block, requirements="W"))
        if isinstance(block, np.ndarray)
        else csr.to_torch(block, CPU)
    )


def normalise(counts: Block, total: float) -> Block:
    """Counts scaled to `total` per cell. An empty cell stays empty."""
    sums = row_sums(counts)
    return scale_rows(counts, total / np.where(sums > 0, sums, 1))


def log_normalise(counts: Block, total: float) -> Block:
    scaled = normalise(counts, total)
    np.log1p(stored(scaled), out=stored(scaled))
    return scaled
