"""Samples of cells that keep rare classes."""

import numpy as np


def stratified_sample(strata: np.ndarray, size: int, random: np.random.Generator) -> np.ndarray:
    """Sorted positions of about `size` cells; none from stratum -1.

    Strata keep their proportions, except that a quarter of the sample is shared out evenly among them.
    """
    cells = np.flatnonzero(strata >= 0)
    if len(cells) <= size:
        return cells
    cells = random.permutation(cells)
    cells = cells[np.argsort(strata[cells], kind="stable")]
    sizes = np.bincount(strata[cells])
    quotas = np.maximum(sizes * size / len(cells), np.ceil(size / 4 / np.count_nonzero(sizes)))
    rank = np.arange(len(cells)) - (np.cumsum(sizes) - sizes)[strata[cells]]
    return np.sort(cells[rank < quotas[strata[cells]]])
