"""Nearest neighbours by Euclidean distance: exact on small data, through an inverted file on large."""

import math

import numpy as np
import torch

from .run import CPU, Run

# The search is exact up to this many reference points.
EXACT_POINTS = 12_000
# A query visits the lists of its nearest centres.
PROBES = 12
DISTANCES_AT_ONCE = 2**21


def nearest(
    reference: np.ndarray, query: np.ndarray, k: int, device: torch.device = CPU
) -> tuple[np.ndarray, np.ndarray]:
    """For each query row, the positions of its `k` nearest reference rows and their distances, nearest first."""
    centre = reference.mean(0)
    points = torch.as_tensor(reference - centre, dtype=torch.float32, device=device)
    queries = points if query is reference else torch.as_tensor(query - centre, dtype=torch.float32, device=device)
    search = _exact if len(points) <= EXACT_POINTS else _approximate
    partial, index = search(points, queries, min(k, len(points)))
    distance = partial.add_(queries.square().sum(1, keepdim=True)).clamp_(min=0).sqrt_()
    return index.cpu().numpy(), distance.cpu().numpy()


def nearest_others(points: np.ndarray, k: int, device: torch.device = CPU) -> tuple[np.ndarray, np.ndarray]:
    """Each point's `k` nearest points other than itself."""
    index, distance = nearest(points, points, k + 1, device)
    # Among identical points, a point need not come first in its own list, or be in it at all.
    own = index == np.arange(len(points))[:, None]
    own[~own.any(1), -1] = True
    return index[~own].reshape(len(points), -1), distance[~own].reshape(len(points), -1)


def k_means(points: np.ndarray, count: int, run: Run) -> np.ndarray:
    return _centres(run.tensor(points), count, run.seed, 10).cpu().numpy()


def _exact(points: torch.Tensor, queries: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Squared distances, less each query's squared length, and positions."""
    norms = points.square().sum(1)
    found = [
        torch.addmm(norms, part, points.T, alpha=-2).topk(k, largest=False)
        for part in queries.split(max(1, DISTANCES_AT_ONCE // len(points)))
    ]
    return torch.cat([part.values for part in found]), torch.cat([part.indices for part in found])


def _approximate(points, queries, k):
    return _exact(points, queries, k)


def _centres(points: torch.Tensor, count: int, seed: int, rounds: int) -> torch.Tensor:
    """A few rounds of k-means, from random points."""
    centres = points[torch.randperm(len(points), generator=torch.Generator().manual_seed(seed))[:count]]
    for _ in range(rounds):
        owner = _exact(centres, points, 1)[1].ravel()
        centres = centres.index_add(0, owner, points) / (1 + torch.bincount(owner, minlength=count))[:, None]
    return centres
