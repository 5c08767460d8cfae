"""Nearest neighbours by Euclidean distance: exact on small data, through an inverted file on large."""

import math
import warnings
from itertools import product

import numpy as np
import torch
from scipy.cluster.vq import kmeans2

from .run import CPU

# The search is exact up to this many reference points.
EXACT_POINTS = 12_000
# A query visits the lists of its nearest centres.
LIST_SIZE, PROBES = 320, 8
DISTANCES_AT_ONCE = 2**21
BUNDLE = 16


def nearest(
    reference: np.ndarray, query: np.ndarray, k: int, device: torch.device = CPU
) -> tuple[np.ndarray, np.ndarray]:
    """For each query row, the positions of its `k` nearest reference rows and their distances, nearest first."""
    centre = reference.mean(0)
    points = torch.as_tensor(reference - centre, dtype=torch.float32, device=device)
    queries = (
        points if query is reference else torch.as_tensor(query - centre, dtype=torch.float32, device=device)
    )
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


def k_means(points: np.ndarray, count: int, random: np.random.Generator, rounds: int = 10) -> np.ndarray:
    """The centres after a few rounds, from random points."""
    with warnings.catch_warnings():
        # A centre that loses all its points stays where it is, which does no harm.
        warnings.simplefilter("ignore", UserWarning)
        return kmeans2(points, random.choice(points, count, replace=False), rounds, minit="matrix")[0]


def _exact(points: torch.Tensor, queries: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Squared distances, less each query's squared length, and positions."""
    padding = -len(points) % BUNDLE
    norms = torch.nn.functional.pad(points.square().sum(1), (0, padding), value=math.inf)
    points = torch.nn.functional.pad(points, (0, 0, 0, padding))
    values, index = queries.new_empty(len(queries), k), queries.new_empty(len(queries), k, dtype=torch.long)
    step = max(1, DISTANCES_AT_ONCE // len(points))
    for start in range(0, len(queries), step):
        rows = slice(start, start + step)
        values[rows], index[rows] = _smallest(torch.addmm(norms, queries[rows], points.T, alpha=-2), k)
    return values, index


def _smallest(rows: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """`topk`, but faster on long rows: the k smallest values are in the k bundles with the smallest minima."""
    width = rows.shape[1] // BUNDLE
    if width < 5 * k + 8:
        return rows.topk(k, largest=False)
    bundles = rows.view(len(rows), BUNDLE, width).amin(1).topk(k, largest=False, sorted=False).indices
    columns = (bundles[:, :, None] + width * torch.arange(BUNDLE, device=rows.device)).flatten(1)
    values, chosen = rows.gather(1, columns).topk(k, largest=False)
    return values, columns.gather(1, chosen)


def _approximate(points: torch.Tensor, queries: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """As `_exact`, but the points are put in lists by k-means, and a query searches only the nearest lists."""
    n_lists = len(points) // LIST_SIZE
    random = np.random.default_rng(0)
    sample = points[random.permutation(len(points))[: 32 * n_lists]].cpu().numpy()
    centres = torch.as_tensor(k_means(sample, n_lists, random, rounds=4), device=points.device)
    probes = _exact(centres, queries, min(PROBES, n_lists))[1]
    lists = _groups(probes[:, :1] if queries is points else _exact(centres, points, 1)[1], n_lists)
    best = queries.new_full((len(queries), k), math.inf)
    index = torch.zeros_like(best, dtype=torch.int32)
    # Once a query has searched its nearest lists, most others hold nothing nearer and need no sorting.
    for part in probes.tensor_split([1, 3], 1):
        for members, visitors in zip(lists, _groups(part, n_lists), strict=True):
            for some, others in product(visitors.split(4096), members.split(1024)):
                _improve(best, index, some, queries, points[others], others)
    best, order = best.sort(1)
    index = index.gather(1, order).long()
    if len(short := best[:, -1].isinf().nonzero().ravel()):
        best[short], index[short] = _exact(points, queries[short], k)
    return best, index


def _groups(owners: torch.Tensor, count: int) -> tuple[torch.Tensor, ...]:
    """For each value up to `count`, the rows that hold it."""
    sizes = torch.bincount(owners.ravel(), minlength=count).tolist()
    return (owners.ravel().argsort(stable=True) // owners.shape[1]).split(sizes)


def _improve(
    best: torch.Tensor,
    index: torch.Tensor,
    rows: torch.Tensor,
    queries: torch.Tensor,
    points: torch.Tensor,
    positions: torch.Tensor,
) -> None:
    """Merge these points into the nearest found so far for these rows of the queries."""
    if not len(points):
        return
    found = torch.addmm(points.square().sum(1), queries.index_select(0, rows), points.T, alpha=-2)
    known, k = best.index_select(0, rows), best.shape[1]
    nearer = (found.amin(1) < known.amax(1)).nonzero().ravel()
    rows = rows[nearer]
    values, columns = (
        torch.cat([known, found], 1).index_select(0, nearer).topk(k, largest=False, sorted=False)
    )
    earlier = index.index_select(0, rows).gather(1, columns.clamp(max=k - 1))
    best.index_copy_(0, rows, values)
    index.index_copy_(
        0, rows, torch.where(columns < k, earlier, positions.int().take((columns - k).clamp_(min=0)))
    )
