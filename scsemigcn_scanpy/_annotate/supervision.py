"""What is known about the cells' classes, whatever it came from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from .._linalg import csr


@dataclass(frozen=True)
class Supervision:
    """A weight for each cell and class. A label is a row with a single 1, and an unlabelled cell a row of zeros."""

    weights: sparse.csr_matrix

    @classmethod
    def from_codes(cls, codes: np.ndarray, n_classes: int | None = None) -> "Supervision":
        return cls(csr.membership(codes, n_classes).T.tocsr())

    def __len__(self) -> int:
        return self.weights.shape[0]

    def __getitem__(self, cells: np.ndarray) -> "Supervision":
        return Supervision(self.weights[cells])

    @property
    def n_classes(self) -> int:
        return self.weights.shape[1]

    @cached_property
    def labelled(self) -> np.ndarray:
        return np.diff(self.weights.indptr) > 0

    @cached_property
    def codes(self) -> np.ndarray:
        """Each cell's heaviest class, or -1."""
        index, _ = csr.strongest(self.weights, 1, first_row=-len(self))
        return np.where(self.labelled, index[:, 0], -1).astype(np.int64)

    def dense(self) -> np.ndarray:
        return self.weights.toarray()
