"""How far cells are from every label, and which populations were never labelled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from .._embed.projection import unit_length
from .._graph.enhance import Operator
from .._graph.landmarks import LandmarkGraph
from .._linalg import csr
from .._linalg.neighbours import nearest, nearest_others

# Distances here are 1 - cosine, between cells in the reduced space.
WALK_STEPS, WALK_DECAY = 24, 0.9
# Labels reach a cell at 1 on average. Below this, it may belong to a population without any.
UNREACHED = 0.45
SMALLEST_POPULATION = 8
# A cell with at least this cosine to the centre of a labelled type is never novel.
LIKE = 0.5
RIDGE = 0.3


class OutOfDistribution(NamedTuple):
    """What limits the confidence in each cell's call."""

    score: np.ndarray
    smoothing: np.ndarray
    # Whether it is empty, or in a population that has no label.
    unassigned: np.ndarray


@dataclass(frozen=True)
class Coverage:
    """How well the labels cover each cell."""

    # To the nearest labelled cell other than itself, and that distance averaged over the graph.
    distance: np.ndarray
    smooth_distance: np.ndarray
    # How much of a random walk from the labelled cells arrives.
    reach: np.ndarray
    # Beyond this distance, labels say little about a cell.
    horizon: float

    def novelty(self) -> np.ndarray:
        """From 0, among labelled cells, to 1."""
        return np.clip(0.5 * self.smooth_distance + 0.5 / (1 + 4 * self.reach), 0, 1).astype(np.float32)

    def smoothing(self, distance: np.ndarray) -> np.ndarray:
        """The share of a cell's probability that is spread evenly, as no label is near enough to vouch for it."""
        return 0.45 * np.clip((distance - self.horizon) / 0.2, 0, 1).astype(np.float32)


def measure_coverage(
    own: np.ndarray, smooth: np.ndarray, labelled: np.ndarray, operator: Operator
) -> Coverage:
    points = unit_length(own + smooth)
    found = nearest(points[labelled], points, 2, operator.device)[1]
    distance = np.where(labelled, found[:, 1], found[:, 0]) ** 2 / 2
    reach = walk(operator, _column(labelled / labelled.mean(), operator))
    horizon = max(0.25, 2 * float(np.median(distance[labelled])))
    return Coverage(distance, _values(operator(_column(distance, operator))), _values(reach), horizon)


def walk(operator: Operator, start: torch.Tensor) -> torch.Tensor:
    """Where walks from `start` spend their time, if they stop at random."""
    total = start.clone()
    for _ in range(WALK_STEPS):
        start = operator.step(start).mul_(WALK_DECAY)
        total += start
    return total * (1 - WALK_DECAY)


def unlabelled_populations(
    own: np.ndarray, smooth: np.ndarray, codes: np.ndarray, coverage: Coverage, operator: Operator
) -> np.ndarray:
    """Mark connected cells that no label reaches, and that resemble no labelled type.

    A type's far side is also unreached when only its typical cells are labelled, as is its twin in another
    batch. Those still point towards their type, which the tests on `likeness` and `dominance` look for.
    """
    labelled = codes >= 0
    members = sparse.csr_matrix(
        (np.ones(labelled.sum(), np.float32), (codes[labelled], range(labelled.sum())))
    )
    centres = members @ smooth[labelled] / np.bincount(codes[labelled]).astype(np.float32)[:, None]
    # The graph can pull a type's only label into another type, so its own position counts too.
    directions = unit_length(np.vstack([centres, members @ own[labelled]]))
    unreached = (coverage.reach < UNREACHED) & ~labelled
    cells = np.flatnonzero(unreached)
    likeness = (unit_length(smooth[cells]) @ directions.T).max(1)
    cells, likeness = cells[likeness < LIKE], likeness[likeness < LIKE]
    if len(cells) < SMALLEST_POPULATION:
        return np.zeros(len(codes), bool)
    links = operator.links[cells][:, cells]
    parts = connected_components(links.minimum(links.T), directed=False)[1]
    columns = {"likeness": likeness, "dominance": _dominance(smooth[cells], centres)}
    groups = pd.DataFrame({**columns, "distance": coverage.smooth_distance[cells]}).groupby(parts)
    typical, sizes = groups.median(), groups.size()
    likeness, dominance, distance = (typical[name] for name in ("likeness", "dominance", "distance"))
    # How many labels the population would have, had they been drawn at random.
    expected = sizes * labelled.mean()
    remote = (distance > 3 * np.median(coverage.smooth_distance[~unreached])) & (unreached.mean() < 0.4)
    surprising = ((expected > 4) & (distance > 0.15)) | ((expected > 0.75) & remote)
    unlike = (likeness < 0.3) & (dominance < np.where(likeness < 0.1, 0.7, 0.6))
    foreign = (likeness < 0.1) & (dominance < 0.25) & (distance > 0.6)
    novel = (sizes >= SMALLEST_POPULATION) & ((unlike & surprising) | foreign)
    core = np.zeros(len(codes), bool)
    core[cells] = novel.to_numpy()[parts]
    return (core | (_values(operator.step(_column(core, operator))) > 0.4)) & ~labelled


def _dominance(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """0 for a point that is equally made of all centres, and 1 for one that is made of one."""
    middle = centres.mean(0)
    gram = (centres - middle) @ (centres - middle).T
    # Without the ridge, the centres of sister types would get huge shares of opposite sign.
    ridge = RIDGE * gram.diagonal().mean() + 1e-6
    shares = np.linalg.solve(gram + ridge * np.eye(len(gram)), (centres - middle) @ (points - middle).T)
    return shares.max(0) * (1 + RIDGE) / (1 - 1 / len(centres))


def _column(values: np.ndarray, operator: Operator) -> torch.Tensor:
    return torch.tensor(values[:, None], dtype=torch.float32, device=operator.device)


def _values(column: torch.Tensor) -> np.ndarray:
    return column[:, 0].cpu().numpy()


def of_new_cells(landmarks: np.ndarray, graph: LandmarkGraph, empty: np.ndarray) -> OutOfDistribution:
    """`landmarks` has each landmark's `OutOfDistribution`, and its `gap` to the other landmarks."""
    score, smoothing, unassigned, radius = (graph.weights @ landmarks).T
    excess = np.where(empty, 1, np.maximum(gap(graph.distance) - radius, 0))
    smoothing = np.maximum(smoothing, 0.45 * np.clip((excess - 0.04) / 0.14, 0, 1))
    return OutOfDistribution(np.minimum(score + excess, 1), smoothing, (unassigned > 0.5) | (excess > 0.25))


def gap(distance: np.ndarray) -> np.ndarray:
    """1 - cosine to the three nearest landmarks."""
    return np.square(distance[:, :3]).mean(1) / 2


def with_populations(
    group: np.ndarray, unplaced: np.ndarray, points: np.ndarray, cross_batch: sparse.csr_matrix
) -> np.ndarray:
    """Give each connected population among the `unplaced` cells a new code after those of `group`.

    A discriminator that knew only the labelled groups would scatter such cells among them.
    """
    if len(unplaced) < 10:
        return group
    index = nearest_others(points[unplaced], 10)[0]
    links = csr.from_neighbours(index, np.ones(index.shape, np.float32))
    links = links.minimum(links.T) + cross_batch[unplaced][:, unplaced]
    population = connected_components(links, directed=False)[1]
    large = np.bincount(population)[population] >= 10
    extended = group.copy()
    extended[unplaced[large]] = group.max() + 1 + np.unique(population[large], return_inverse=True)[1]
    return extended
