"""Populations: groups of cells that are large enough for their mean expression to be evidence."""

from dataclasses import dataclass
from functools import cached_property

import networkx as nx
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.cluster import kmeans_plusplus

from .._linalg import blocks, csr
from .._linalg.neighbours import nearest, nearest_others
from .._linalg.run import Run
from .._linalg.sampling import diverse_sample, stratified_sample

NEIGHBOURS = 8
# Metacells of about this many cells, and no more than this many of them, are joined into communities.
METACELL, METACELLS = 12, 200
RESOLUTION = 1.5
SAMPLE = 4000
# Two populations touch fully if this share of one's neighbours is in the other.
JOINED = 0.12


@dataclass(frozen=True)
class Populations:
    # For each cell; -1 for one that is in none.
    codes: np.ndarray
    sizes: np.ndarray
    # The share of each population that is called each type, and that is in each batch.
    calls: np.ndarray
    batches: np.ndarray

    @classmethod
    def of(cls, codes: np.ndarray, calls: np.ndarray, n_classes: int, batch: np.ndarray) -> "Populations":
        members = csr.membership(codes)
        shares = (
            csr.normalised(members) @ each.T
            for each in (csr.membership(calls, n_classes), csr.membership(batch))
        )
        return cls(codes, np.diff(members.indptr), *map(blocks.dense, shares))

    @cached_property
    def same_call(self) -> np.ndarray:
        """Populations by populations: whether most cells of the two are called the same."""
        return self.calls.argmax(1)[:, None] == self.calls.argmax(1)


def find_populations(points: np.ndarray, calls: np.ndarray, run: Run) -> np.ndarray:
    """A code for each cell. Of many cells a sample is clustered, and very few are grouped by their calls."""
    if len(points) < 2 * METACELL:
        return np.unique(calls, return_inverse=True)[1]
    sample = diverse_sample(points, np.arange(len(points)), SAMPLE, run)
    communities, metacell = _communities(points[sample], run)
    if len(sample) == len(points):
        return communities
    parts, part = np.unique(np.column_stack([communities, metacell]), axis=0, return_inverse=True)
    centres, large = (
        csr.normalised(csr.membership(part.ravel())) @ points[sample],
        np.bincount(part.ravel()) > 2,
    )
    codes = parts[large, 0][nearest(centres[large], points, 1, run.device)[0].ravel()]
    codes[sample] = communities
    return codes


def touching(points: np.ndarray, populations: Populations, run: Run) -> np.ndarray:
    """Populations by populations: how fully the first touches the second, from 0 to 1."""
    cells = stratified_sample(populations.codes, SAMPLE, run.random())
    if len(cells) < 2:
        return np.eye(len(populations.sizes))
    members = csr.membership(populations.codes[cells], len(populations.sizes))
    graph = csr.averaging(nearest_others(points[cells], NEIGHBOURS, run.device)[0])
    shares = blocks.dense(csr.normalised(members) @ graph @ members.T)
    # A population too small to fill its own neighbourhoods would touch any other.
    return np.minimum(shares / JOINED, 1) * (populations.sizes > NEIGHBOURS)[:, None]


def join_populations(touches: np.ndarray, sizes: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Number the `chosen` populations, largest first, with one number for those that touch. The others get -1."""
    joined = np.full(len(chosen), -1)
    parts = connected_components(touches[chosen][:, chosen] > 0.4, directed=False)[1]
    joined[chosen] = np.argsort(np.argsort(-np.bincount(parts, sizes[chosen]), kind="stable"))[parts]
    return joined


def _communities(points: np.ndarray, run: Run) -> tuple[np.ndarray, np.ndarray]:
    """Louvain communities of the neighbour graph, and the metacells that it is first contracted to."""
    graph = csr.averaging(nearest_others(points, NEIGHBOURS, run.device)[0])
    smooth = graph @ (graph @ points + points) / 2
    seeds = kmeans_plusplus(
        smooth, min(METACELLS, len(points) // METACELL), random_state=run.seed, n_local_trials=1
    )[0]
    metacell = nearest(seeds, smooth, 1, run.device)[0].ravel()
    members = csr.membership(metacell)
    between = members @ graph @ members.T
    # networkx counts a self-loop twice.
    contracted = nx.from_scipy_sparse_array(
        sparse.triu(between + between.T, 1) + sparse.diags(between.diagonal())
    )
    community = np.zeros(members.shape[0], np.int64)
    for code, part in enumerate(
        nx.community.louvain_communities(contracted, resolution=RESOLUTION, seed=run.seed)
    ):
        community[list(part)] = code
    # A metacell's border is cruder than the graph's.
    votes = (graph + sparse.identity(len(points)) / 100) @ csr.membership(community[metacell]).T
    return np.unique(csr.strongest(votes.tocsr(), 1, -len(points))[0].ravel(), return_inverse=True)[
        1
    ], metacell
