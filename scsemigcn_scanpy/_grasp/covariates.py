"""The covariates that GRASP splits expression by, and how they overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

# A nuisance is taken out. The others are kept: the identity, such as the cell type, and any conditions.
Role: TypeAlias = Literal["nuisance", "identity", "condition"]


@dataclass(frozen=True)
class Covariate:
    """A list of these has the nuisances first, and exactly one identity. A code of -1 is unknown."""

    name: str
    codes: np.ndarray
    role: Role

    @property
    def n_levels(self) -> int:
        return int(self.codes.max()) + 1


def with_role(covariates: Sequence[Covariate], role: Role) -> list[Covariate]:
    return [covariate for covariate in covariates if covariate.role == role]


def strata(covariates: Sequence[Covariate], *roles: Role) -> np.ndarray:
    """A code for each combination of the covariates with these roles, or of all."""
    chosen = [covariate.codes for covariate in covariates if covariate.role in roles or not roles]
    return joint(np.zeros_like(covariates[0].codes), *chosen)


def connected_batches(batch: np.ndarray, other: np.ndarray) -> np.ndarray:
    """Number the sets of batches that are tied together by shared levels of `other`; -1 is unknown.

    The difference between two such sets may as well be due to `other`, so it is never put down to batch.
    """
    known = other >= 0
    table = sparse.csr_matrix(
        (np.ones(known.sum()), (batch[known], other[known])), (batch.max() + 1, other.max() + 1)
    )
    return connected_components(table @ table.T, directed=False)[1]


def confounded(batch: np.ndarray, other: np.ndarray) -> bool:
    """Whether no level of `other` occurs in two batches."""
    return connected_batches(batch, other).max() == batch.max()


def joint(*codes: np.ndarray) -> np.ndarray:
    """One code for each combination that occurs."""
    combined = np.zeros(len(codes[0]), np.int64)
    for values in codes:
        combined = np.unique(combined * (values.max() + 2) + values + 1, return_inverse=True)[1]
    return combined
