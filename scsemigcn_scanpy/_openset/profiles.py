"""The mean expression of groups of cells, on a scale on which markers can be compared between batches."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from .._embed.projection import TOTAL
from .._linalg import blocks, csr
from .._linalg.blocks import Block


@dataclass(frozen=True)
class Profiles:
    """Groups by genes: the means, and their standard errors."""

    mean: np.ndarray
    error: np.ndarray

    def restricted(self, genes: np.ndarray) -> "Profiles":
        return Profiles(self.mean[:, genes], self.error[:, genes])


@dataclass(frozen=True)
class Sample:
    """The features of some cells: counts of any depth, unless they are `scaled`."""

    cells: np.ndarray
    features: Block
    scaled: bool
    kind: Literal["genes", "axes"] = "genes"

    @classmethod
    def of_coordinates(cls, points: np.ndarray, cells: np.ndarray) -> "Sample":
        """Where there are no genes, each direction of each axis stands in for one."""
        return cls(cells, np.hstack([points[cells], -points[cells]]), scaled=True, kind="axes")

    def profiles(self, codes: np.ndarray, n_groups: int) -> Profiles:
        """`codes` has the group of every cell, in the sample or not."""
        values, squares = self._values
        members = csr.membership(codes[self.cells], n_groups)
        sizes, average = np.maximum(np.diff(members.indptr), 1)[:, None], csr.normalised(members)
        mean = blocks.dense(average @ values)
        error = np.sqrt(np.maximum(blocks.dense(average @ squares) - mean**2, 0) / sizes, dtype=np.float32)
        # The root keeps single deep cells from deciding, and the log makes a gene's capture rate a mere shift.
        return Profiles(mean, error) if self.scaled else Profiles(np.log1p(mean), error / (1 + mean))

    @cached_property
    def _values(self) -> tuple[Block, Block]:
        if self.scaled:
            return self.features, blocks.apply(self.features, np.square)
        shares = blocks.normalise(self.features, TOTAL)
        return blocks.apply(shares, np.sqrt), shares
