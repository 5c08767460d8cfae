"""The expression that the decoder learns to reproduce."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._embed.projection import TOTAL, variance_and_trend
from .._linalg import blocks
from .._linalg.blocks import Block
from .._linalg.csr import membership

FLOOR = 0.03


@dataclass(frozen=True)
class Target:
    """Training cells by decoded genes, the most variable first.

    For counts, a first column sums the genes that are not decoded, so rates are shares of the whole cell.
    """

    genes: np.ndarray
    values: np.ndarray
    # Counts have a negative binomial shape for each column. Other values were divided by `scale`.
    shape: np.ndarray | None
    scale: np.ndarray | None

    def baseline(self) -> np.ndarray:
        """The decoder's best output if it knew nothing about a cell."""
        if self.shape is None:
            return self.values.mean(0)
        return np.log((1 / self.values.sum(1)) @ self.values / len(self.values) + 1e-9)

    def profiles(self, members: sparse.csr_matrix) -> np.ndarray:
        """The same for each stratum, a row of `members`."""
        sums, sizes = members @ self.values, np.diff(members.indptr)[:, None]
        if self.shape is None:
            return sums / sizes
        # One average cell and a floor keep a gene that a stratum lacks from getting a huge fold change.
        sums += self.values.mean(0)
        return np.log(sums / sums.sum(1, keepdims=True) + FLOOR / sums.shape[1])


def make_target(sample: Block, strata: np.ndarray, genes: int | np.ndarray, *, counts: bool) -> Target:
    """Prepare these genes, or this many variable ones. Cells of one stratum share all their attributes."""
    logs = blocks.log_normalise(sample, TOTAL) if counts else sample
    variance, trend = variance_and_trend(logs, blocks.column_means(logs))
    # The floor keeps out genes that stand out only because a handful of cells have them.
    order = np.argsort(-variance / (trend + 0.1 * trend.mean()), kind="stable")
    chosen = order[np.isin(order, genes)] if isinstance(genes, np.ndarray) else order[:genes]
    values = blocks.dense(sample[:, chosen])
    if counts:
        rest = np.maximum(blocks.row_sums(sample) - values.sum(1), 0)
        values = np.column_stack([rest, values])
        return Target(chosen, values, moment_shape(values, strata), None)
    scale = np.sqrt((variance[chosen] + variance[chosen].mean()) / 2 + 1e-12).astype(np.float32)
    return Target(chosen, values / scale, None, scale)


def moment_shape(counts: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Each gene's negative binomial shape, from its variance beyond Poisson around its stratum's mean.

    Fixing the shape spares training the log-gamma terms, which would cost more than the rest of the loss.
    """
    totals = counts.sum(1)
    members = membership(strata)
    sizes = np.bincount(strata)
    shares = counts / totals[:, None]
    signal = ((members @ shares) ** 2 / np.maximum(sizes, 1)[:, None]).sum(0)
    excess = np.einsum("ij,ij->j", shares, shares) - signal - (1 / totals) @ shares
    return (1 / np.clip(excess / (signal + 1e-30), 0.01, 2)).astype(np.float32)
