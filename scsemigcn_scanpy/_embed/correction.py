"""Batch correction in the reduced space, along GRASP's graph of mutual neighbours between batches."""

import numpy as np

from .._graph.attribute import batch_offsets, counterparts, laplacian
from .._linalg import blocks
from .._linalg.neighbours import k_means, nearest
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
# A label speaks for at most this many cells around it.
LONGEST_REACH = 50


def correct_batches(
    points: np.ndarray, batch: np.ndarray, run: Run, codes: np.ndarray | None = None
) -> np.ndarray:
    """Shift each batch as a whole, then each region of it towards its counterparts in the other batches.

    `codes` are labels, -1 for none. Cells near different labels are no counterparts. A population without
    counterparts only moves with its batch, and a batch without any stays where it is.
    """
    batch = np.unique(batch, return_inverse=True)[1]
    n_batches = int(batch.max()) + 1
    if n_batches == 1:
        return points
    members = np.split(np.argsort(batch, kind="stable"), np.cumsum(np.bincount(batch))[:-1])
    fit = stratified_sample(batch, max(FIT_CELLS, FIT_CELLS_PER_BATCH * n_batches), run.random())
    group = (
        None
        if codes is None
        else np.concatenate([_nearby_labels(points, codes, c, c[np.isin(c, fit)], run) for c in members])
    )
    start, fit = points, fit[np.argsort(batch[fit], kind="stable")]
    points = unit_length(
        points - batch_offsets(points[fit], batch[fit], NEIGHBOURS, run.device, group)[batch]
    )
    for _ in range(ROUNDS):
        sample = points[fit]
        centres = k_means(sample, min(REGIONS, len(sample)), run.random())
        graph = counterparts(sample, batch[fit], NEIGHBOURS, run.device, group)
        degree, pull = blocks.row_sums(graph), -(laplacian(graph) @ sample)
        for level, cells in enumerate(members):
            own = batch[fit] == level
            weights = _memberships(sample[own], centres)
            shifts = weights.T @ pull[own] / (weights.T @ degree[own] + PRIOR_EDGES)[:, None]
            # The other side comes half of the way too.
            points[cells] += _memberships(points[cells], centres) @ shifts / 2
    if group is not None:
        points += _contradicted(points[fit], batch[fit], group, run)[batch, None] * (start - points)
    return unit_length(points)


def _contradicted(points: np.ndarray, batch: np.ndarray, group: np.ndarray, run: Run) -> np.ndarray:
    """For each batch, the share of its mutual neighbours that have another label. That much of its move is undone.

    Where donors differ in their types, as tumours do, part of what sets them apart is what tells the types apart.
    """
    first, second = counterparts(points, batch, NEIGHBOURS, run.device, None).nonzero()
    differ = (group[first] >= 0) & (group[second] >= 0) & (group[first] != group[second])
    counts = [np.bincount(batch[first], weights, batch.max() + 1) for weights in (differ, None)]
    return (counts[0] / (counts[1] + PRIOR_EDGES)).astype(np.float32)


def _nearby_labels(
    points: np.ndarray, codes: np.ndarray, cells: np.ndarray, sample: np.ndarray, run: Run
) -> np.ndarray:
    """For a `sample` of the `cells` of one batch, the nearest label among those, or -1 if that is too far.

    Were the labels drawn at random, most cells would have one among their `reach` nearest.
    """
    labelled = cells[codes[cells] >= 0]
    if not len(labelled):
        return np.full(len(sample), -1)
    reach = int(np.clip(2 * len(sample) / len(labelled), 2, LONGEST_REACH))
    index, distance = nearest(points[labelled], points[sample], 1, run.device)
    radius = nearest(points[sample], points[sample], reach, run.device)[1][:, -1]
    return np.where(distance[:, 0] <= radius + 1e-3, codes[labelled[index[:, 0]]], -1)


def _memberships(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    closeness = (2 * points @ centres.T - np.square(centres).sum(1)) / SOFTNESS
    odds = np.exp(closeness - closeness.max(1, keepdims=True))
    return odds / odds.sum(1, keepdims=True)
