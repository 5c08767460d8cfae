"""Finding the cells that a random sample would leave without an axis of their own."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .._linalg import blocks, csr
from .._linalg.blocks import Block
from .projection import principal_axes

AXES = 24
DEPTH_BINS = 20
# A few dozen cells among thousands are below PCA's limit of detection. With more repeats, single cells would pass it.
REPEATS = 3


@dataclass(frozen=True)
class Residuals:
    """What the main axes of a pilot sample leave unexplained."""

    scaled: bool
    mean: np.ndarray
    # Genes by the pilot's axes, and then by the directions in which each labelled type leaves them.
    axes: np.ndarray
    n_axes: int

    @classmethod
    def fit(cls, pilot: Block, labelled: Block, codes: np.ndarray, *, scaled: bool, seed: int) -> "Residuals":
        view = _view(pilot, scaled)
        mean, axes = blocks.column_means(view).astype(np.float32), principal_axes(view, AXES, seed)
        types = (
            blocks.dense(
                csr.normalised(csr.membership(codes, codes.max(initial=0) + 1)) @ _view(labelled, scaled)
            )
            - mean
        )
        return cls(
            scaled,
            mean,
            np.hstack([axes, types.T - axes @ (axes.T @ types.T)]).astype(np.float32),
            axes.shape[1],
        )

    def __call__(self, block: Block) -> np.ndarray:
        """For each cell: a measure of depth, its squared residual, and how far that lies towards each type."""
        view = _view(block, self.scaled)
        scores = blocks.product(view, np.column_stack([self.mean, self.axes]))
        # The roots of a cell's shares have a length of 1.
        length = blocks.row_sums(blocks.apply(view, np.square)) if self.scaled else 1
        squares, scores = (
            length - 2 * scores[:, 0] + self.mean @ self.mean,
            scores[:, 1:] - self.mean @ self.axes,
        )
        residual = squares - np.square(scores[:, : self.n_axes]).sum(1)
        return np.column_stack([blocks.row_sums(view), residual, scores[:, self.n_axes :]])


def rare_cells(measured: np.ndarray, size: int) -> np.ndarray:
    """From what `Residuals` measured, at most `size` cells: half unexplained, and half like each labelled type.

    The latter are repeated.
    """
    depth, residual, towards = measured[:, 0], measured[:, 1], measured[:, 2:]
    # Shallow cells are noisier, so a cell is compared with those of its depth.
    alike = pd.Series(residual).groupby(np.argsort(np.argsort(depth)) * DEPTH_BINS // len(depth))
    excess = (residual - alike.transform("median")) / (alike.transform("std") + 1e-9)
    each = max(1, size // 2 // towards.shape[1])
    similar = np.unique(np.argpartition(-towards, each, axis=0)[:each])
    return np.concatenate(
        [np.setdiff1d(np.argsort(-excess.to_numpy())[: size // 2], similar), np.repeat(similar, REPEATS)]
    )


def _view(block: Block, scaled: bool) -> Block:
    return block if scaled else blocks.apply(blocks.normalise(block, 1.0), np.sqrt)
