"""The two ways into the reduced space: from expression, and from the user's own coordinates."""

import math
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from .._linalg import blocks
from .._linalg.blocks import Block
from .projection import Projection, fit_projection

Kind = Literal["counts", "normalised", "log", "scaled"]


@dataclass(frozen=True)
class Values:
    kind: Kind
    log_base: float = math.e
    # Whether `linear` gives numbers in proportion to counts. If not, cells are not normalised again.
    comparable: bool = True

    def linear(self, block: Block) -> Block:
        """The block with its log transform, if it has one, undone."""
        if self.kind != "log":
            return block
        return blocks.apply(block, lambda values: np.expm1(values * np.float32(math.log(self.log_base))))


@dataclass(frozen=True)
class GeneSpace:
    """Maps a block of expression, with these `genes` and `values`, to the reduced space."""

    genes: np.ndarray
    values: Values
    projection: Projection

    @classmethod
    def fit(cls, sample: Block, genes: np.ndarray, values: Values, seed: int) -> "GeneSpace":
        """Fit on a sample whose log transform, if it had one, is undone."""
        depth = 0.0 if values.comparable else float(np.median(blocks.row_sums(sample)))
        return cls(
            genes, values, fit_projection(sample, scaled=values.kind == "scaled", depth=depth, seed=seed)
        )

    def __call__(self, block: Block) -> np.ndarray:
        return self.projection(self.values.linear(block))


@dataclass(frozen=True)
class CoordinateSpace:
    """Brings `obsm[use_rep]` to about unit length around the origin, which the later stages assume."""

    use_rep: str
    centre: np.ndarray
    size: float

    @classmethod
    def fit(cls, points: np.ndarray, use_rep: str) -> "CoordinateSpace":
        return cls(use_rep, points.mean(0), max(float(np.sqrt(points.var(0).sum())), 1e-12))

    def __call__(self, points: np.ndarray) -> np.ndarray:
        return ((points - self.centre) / self.size).astype(np.float32)


Space: TypeAlias = GeneSpace | CoordinateSpace
