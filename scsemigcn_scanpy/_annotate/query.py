"""Calling new cells. They have no graph, so each takes its messages from its nearest anchor cells."""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy import sparse

from .._graph import csr
from .._graph.integrate import integrate
from .._graph.neighbours import nearest, nearest_others
from .._graph.run import Run
from .confidence import Calls, Traits
from .network import Network, Spread

NEIGHBOURS = 8
# How much further, in 1 - cosine, a cell may be from the anchors than they are from each other: before its
# confidence falls, before that has reached its floor, and before it is left unassigned.
NEAR, REMOTE, NOVEL = 0.04, 0.18, 0.25


@dataclass
class Recorder:
    """Multiplies by the graph, and keeps these cells' rows of each product."""

    spread: Spread
    cells: np.ndarray
    products: list[np.ndarray] = field(default_factory=list)

    def __call__(self, x: torch.Tensor, known: torch.Tensor | None) -> torch.Tensor:
        product = self.spread(x) if known is None else known
        self.products.append(product[self.cells].cpu().numpy())
        return product


@dataclass(frozen=True)
class Anchors:
    points: np.ndarray
    # Side by side, what the graph gave each anchor in each layer.
    messages: np.ndarray
    # Its `Traits`, and its distance to its nearest anchors.
    traits: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray, recorder: Recorder, traits: Traits, run: Run) -> "Anchors":
        radius = _gap(nearest_others(points, NEIGHBOURS, run.device)[1])
        columns = np.column_stack([*(trait[recorder.cells] for trait in traits), radius])
        return cls(points, np.hstack(recorder.products), columns.astype(np.float32))


def into_model_space(
    points: np.ndarray, batch: np.ndarray | None, uncorrected: np.ndarray, anchors: Anchors, run: Run
) -> np.ndarray:
    """Move each cell as its nearest anchors were moved by batch correction, after aligning any new batches."""
    if batch is not None:
        joint = integrate(
            np.vstack([anchors.points, points]), np.pad(batch + 1, (len(anchors.points), 0)), run
        )
        uncorrected, points = np.split(joint, [len(anchors.points)])
    if np.array_equal(uncorrected, anchors.points):
        return points
    index, _ = nearest(uncorrected, points, NEIGHBOURS, run.device)
    return points + _averaging(index, len(uncorrected)) @ (anchors.points - uncorrected)


def call(points: np.ndarray, empty: np.ndarray, anchors: Anchors, network: Network, run: Run) -> Calls:
    """Each cell's result depends on that cell alone."""
    index, distance = nearest(anchors.points, points, NEIGHBOURS, run.device)
    averaging = _averaging(index, len(anchors.points))
    edges, pending = csr.to_torch(averaging, run.device), run.tensor(anchors.messages)

    def replay(x: torch.Tensor) -> torch.Tensor:
        nonlocal pending
        messages, pending = pending[:, : x.shape[1]], pending[:, x.shape[1] :]
        return csr.product(edges, messages)

    hidden, scores = network(run.tensor(points), replay)
    novelty, remoteness, novel, radius = (averaging @ anchors.traits).T
    excess = np.where(empty, 1, np.maximum(_gap(distance) - radius, 0))
    remoteness = np.maximum(remoteness, 0.45 * np.clip((excess - NEAR) / (REMOTE - NEAR), 0, 1))
    traits = Traits(np.minimum(novelty + excess, 1), remoteness, (novel > 0.5) | (excess > NOVEL))
    return Calls.of(hidden, scores, traits)


def _averaging(index: np.ndarray, n_anchors: int) -> sparse.csr_matrix:
    return csr.from_neighbours(index, np.full(index.shape, 1 / index.shape[1], np.float32), n_anchors)


def _gap(distance: np.ndarray) -> np.ndarray:
    """1 - cosine to the three nearest anchors."""
    return np.square(distance[:, :3]).mean(1) / 2
