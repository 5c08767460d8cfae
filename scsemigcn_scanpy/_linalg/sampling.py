"""Samples of cells that keep rare classes and populations."""

import numpy as np

from .neighbours import nearest
from .run import Run

SEEDS = 300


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


def diverse_sample(points: np.ndarray, cells: np.ndarray, size: int, run: Run) -> np.ndarray:
    """`size` of the `cells`, sorted. Those far from a random few are likelier, which keeps rare populations."""
    if len(cells) <= size:
        return cells
    random = run.random()
    seeds = points[random.choice(cells, min(SEEDS, size), replace=False)]
    cost = nearest(seeds, points[cells], 1, run.device)[1].ravel().astype(float) ** 8
    chances = cost + 2 * cost.mean() + 1e-12
    return np.sort(random.choice(cells, size, replace=False, p=chances / chances.sum()))
