"""Graphs that link each cell to similar cells with a different label. A label of -1 is unknown."""

import numpy as np
import torch
from scipy import sparse

from .._linalg import blocks
from .._linalg.neighbours import nearest
from .._linalg.run import CPU

# An edge between batches may span this many times the usual gap between neighbourhoods.
REACH = 1.75
NEIGHBOURHOOD = 10
OFFSET_ROUNDS = 4
OFFSET_CELLS, OFFSET_CELLS_PER_BATCH = 3000, 100


def cross_batch_graph(
    points: np.ndarray, batch: np.ndarray, k: int, device: torch.device = CPU, group: np.ndarray | None = None
) -> sparse.csr_matrix:
    """Link cells of different batches that are among each other's `k` nearest, once batch offsets are removed.

    The result is symmetric, with weights of 1. A cell with no counterpart in another batch has no edge,
    and neither have two cells whose groups are known to differ.
    """
    aligned = points - batch_offsets(points, batch, k, device, group)[batch]
    return (counterparts(aligned, batch, k, device, group) > 0.5).astype(np.float32)


def cross_label_graph(
    points: np.ndarray,
    labels: np.ndarray,
    k: int,
    device: torch.device = CPU,
    within: np.ndarray | None = None,
) -> sparse.csr_matrix:
    """Link each cell to its `k` nearest with another label, and with the same value of `within`; symmetric."""
    parts = [labels] if within is None else [np.where(within == v, labels, -1) for v in np.unique(within)]
    edges = [_edges(other_label_neighbours(points, part, k, device)) for part in parts]
    graph = _adjacency(np.hstack(edges), len(points))
    return graph.maximum(graph.T).tocsr()


def other_label_neighbours(
    points: np.ndarray, labels: np.ndarray, k: int, device: torch.device = CPU
) -> np.ndarray:
    """Each cell's `k` nearest cells with another label, nearest first, padded with -1.

    The labels are halved again and again, and each half searches the other. Any two labels part exactly
    once, so the search is complete, and a cell takes part in about log2(labels) searches.
    """
    index = np.full((len(points), k), -1)
    distance = np.full((len(points), k), np.inf, np.float32)
    pending = [np.flatnonzero(labels >= 0)]
    while pending:
        cells = pending.pop()
        levels = np.unique(labels[cells])
        if len(levels) < 2:
            continue
        low = labels[cells] < levels[len(levels) // 2]
        halves = [cells[low], cells[~low]]
        for own, other in (halves, halves[::-1]):
            found, lengths = nearest(points[other], points[own], k, device)
            found, lengths = np.hstack([index[own], other[found]]), np.hstack([distance[own], lengths])
            best = np.argsort(lengths, axis=1, kind="stable")[:, :k]
            index[own], distance[own] = (np.take_along_axis(x, best, axis=1) for x in (found, lengths))
        pending += halves
    return index


def batch_offsets(
    points: np.ndarray, batch: np.ndarray, k: int, device: torch.device = CPU, group: np.ndarray | None = None
) -> np.ndarray:
    """The shift of each batch (a row for each code) that brings counterparts together.

    Batch means are not even the start: a sorted sample of one type would be moved onto another.
    """
    sizes = np.bincount(batch)
    quota = max(OFFSET_CELLS // len(sizes), OFFSET_CELLS_PER_BATCH)
    members = np.split(np.argsort(batch, kind="stable"), np.cumsum(sizes)[:-1])
    kept = np.concatenate([cells[:: max(1, round(len(cells) / quota))] for cells in members])
    points, batch, group = points[kept], batch[kept], None if group is None else group[kept]
    indicator = np.eye(len(sizes))[batch]
    offsets = np.zeros((len(sizes), points.shape[1]))
    for _ in range(OFFSET_ROUNDS):
        aligned = points - offsets[batch]
        graph = counterparts(aligned, batch, k, device, group)
        # Least squares on the differences along the edges, damped for batches that have few of them.
        pull = (laplacian(graph) @ indicator).T
        offsets += np.linalg.solve(pull @ indicator + k * np.eye(len(sizes)), pull @ aligned)
    return offsets.astype(np.float32)


def counterparts(
    points: np.ndarray, batch: np.ndarray, k: int, device: torch.device, group: np.ndarray | None
) -> sparse.csr_matrix:
    """Mutual neighbours between batches, weighted by the chance that they are of one group.

    Where a group is unknown, the two must be close enough, and the chance is the share that agree among the known
    pairs of the same two batches. So two samples of different sorted types have no counterparts at all.
    """
    graph = _adjacency(_edges(other_label_neighbours(points, batch, k, device)), len(points))
    first, second = edges = np.stack(graph.multiply(graph.T).nonzero())
    if not len(first):
        return _adjacency(edges, len(points))
    # Two types that each exist in one batch only are mutual neighbours for want of better ones.
    gap = _gaps(points, first, second, device)
    chance = (gap <= REACH * np.median(gap)).astype(np.float32)
    if group is not None:
        known = (group[first] >= 0) & (group[second] >= 0)
        agree = known & (group[first] == group[second])
        pair = np.unique(batch[first] * (batch.max() + 1) + batch[second], return_inverse=True)[1]
        # Where a pair of batches has few known edges, those that each has with any other batch stand in.
        overall = (np.bincount(batch[first], agree) + 1) / (np.bincount(batch[first], known) + 1)
        prior = np.minimum(overall[batch[first]], overall[batch[second]])
        share = (np.bincount(pair, agree)[pair] + prior) / (np.bincount(pair, known)[pair] + 1)
        chance = np.where(known, agree, chance * share).astype(np.float32)
    return sparse.csr_matrix((chance[chance > 0], tuple(edges[:, chance > 0])), graph.shape)


def laplacian(graph: sparse.csr_matrix) -> sparse.csr_matrix:
    return sparse.diags(blocks.row_sums(graph)) - graph


def _gaps(points: np.ndarray, first: np.ndarray, second: np.ndarray, device: torch.device) -> np.ndarray:
    """Distances between the centres of two cells' neighbourhoods, in units of the wider one's radius."""
    index, distance = nearest(points, points, NEIGHBOURHOOD, device)
    centres = sum(points[column] for column in index.T) / index.shape[1]
    parts = np.array_split(np.arange(len(first)), 1 + len(first) // 2**17)
    gap = np.concatenate([np.linalg.norm(centres[first[p]] - centres[second[p]], axis=1) for p in parts])
    return gap / (np.maximum(distance[first, -1], distance[second, -1]) + 1e-6)


def _edges(index: np.ndarray) -> np.ndarray:
    return np.stack([np.nonzero(index >= 0)[0], index[index >= 0]])


def _adjacency(edges: np.ndarray, n_cells: int) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(edges.shape[1], np.float32), tuple(edges)), (n_cells, n_cells))
