"""How batches, groups and conditions overlap, and which cells to learn from."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components


def families(batch: np.ndarray, other: np.ndarray) -> np.ndarray:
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
    return families(batch, other).max() == batch.max()


def joint(*codes: np.ndarray) -> np.ndarray:
    """One code for each combination that occurs."""
    combined = np.zeros(len(codes[0]), np.int64)
    for values in codes:
        combined = np.unique(combined * (values.max() + 2) + values + 1, return_inverse=True)[1]
    return combined


def membership(codes: np.ndarray) -> sparse.csr_matrix:
    """Levels by cells, with a 1 where the cell has the level."""
    return sparse.csr_matrix((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))))


def balanced_sample(strata: np.ndarray, most: int, random: np.random.Generator) -> np.ndarray:
    """Sorted positions of at most `most` cells. Small strata are favoured, so that rare types are not lost."""
    if len(strata) <= most:
        return np.arange(len(strata))
    keys = random.exponential(size=len(strata)) * np.sqrt(np.bincount(strata))[strata]
    return np.sort(np.argpartition(keys, most)[:most])
