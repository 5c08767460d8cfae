"""How batches, groups and conditions overlap, and provisional groups for unplaced cells."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._graph import csr
from .._graph.neighbours import nearest_others

SMALLEST_POPULATION = 10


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


def with_populations(
    group: np.ndarray, unplaced: np.ndarray, points: np.ndarray, cross_batch: sparse.csr_matrix
) -> np.ndarray:
    """Give each connected population among the `unplaced` cells a new code after those of `group`.

    A discriminator that knew only the labelled groups would scatter such cells among them.
    """
    if len(unplaced) < SMALLEST_POPULATION:
        return group
    index = nearest_others(points[unplaced], SMALLEST_POPULATION)[0]
    links = csr.from_neighbours(index, np.ones(index.shape, np.float32))
    links = links.minimum(links.T) + cross_batch[unplaced][:, unplaced]
    population = connected_components(links, directed=False)[1]
    large = np.bincount(population)[population] >= SMALLEST_POPULATION
    extended = group.copy()
    extended[unplaced[large]] = group.max() + 1 + np.unique(population[large], return_inverse=True)[1]
    return extended


def joint(*codes: np.ndarray) -> np.ndarray:
    """One code for each combination that occurs."""
    combined = np.zeros(len(codes[0]), np.int64)
    for values in codes:
        combined = np.unique(combined * (values.max() + 2) + values + 1, return_inverse=True)[1]
    return combined


def membership(codes: np.ndarray) -> sparse.csr_matrix:
    """Levels by cells, with a 1 where the cell has the level."""
    return sparse.csr_matrix((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))))
