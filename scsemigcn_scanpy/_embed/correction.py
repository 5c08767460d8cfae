"""Batch correction in the reduced space, along GRASP's graph of mutual neighbours between batches."""

import numpy as np
from scipy import sparse

from .._graph.attribute import batch_offsets, counterparts
from .._linalg.neighbours import k_means
from .._linalg.run import Run
from .._linalg.sampling import stratified_sample
from .projection import unit_length

NEIGHBOURS = 15
REGIONS = 20
ROUNDS = 3
# The shifts are estimated from about this many cells, or this many for each batch.
FIT_CELLS, FIT_CELLS_PER_BATCH = 6000, 150
# A cell belongs to the regions whose centre is within about this squared distance of the nearest.
SOFTNESS = 0.3
# Edges of length zero that each region of each batch starts with, so that a few stray edges move nothing.
PRIOR_EDGES = 5


def correct_batches(points: np.ndarray, batch: np.ndarray, run: Run) -> np.ndarray:
    """Shift each batch as a whole, then each region of it towards its counterparts in the other batches.

    A population without counterparts has no edges, and only moves with its batch.
    """
    batch = np.unique(batch, return_inverse=True)[1]
    n_batches = int(batch.max()) + 1
    if n_batches == 1:
        return points
    points = unit_length(points - batch_offsets(points, batch, NEIGHBOURS, run.device)[batch])
    fit = stratified_sample(batch, max(FIT_CELLS, FIT_CELLS_PER_BATCH * n_batches), run.random())
    members = np.split(np.argsort(batch, kind="stable"), np.cumsum(np.bincount(batch))[:-1])
    for _ in range(ROUNDS):
        sample = points[fit]
        centres = k_means(sample, min(REGIONS, len(sample)), run.random())
        graph = counterparts(sample, batch[fit], NEIGHBOURS, run.device, None)
        degree = np.diff(graph.indptr).astype(np.float32)
        pull = graph @ sample - sparse.diags(degree) @ sample
        for level, cells in enumerate(members):
            own = batch[fit] == level
            weights = _memberships(sample[own], centres)
            shifts = weights.T @ pull[own] / (weights.T @ degree[own] + PRIOR_EDGES)[:, None]
            # The other side comes half of the way too.
            points[cells] += _memberships(points[cells], centres) @ shifts / 2
    return unit_length(points)


def _memberships(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = (2 * points @ centres.T - np.square(centres).sum(1)) / SOFTNESS
    odds = np.exp(closeness - closeness.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
