"""Calling new cells. They have no graph, so each takes its messages from its nearest anchor cells."""

from dataclasses import dataclass, field

import numpy as np
import torch

from .._graph import csr
from .._graph.neighbours import nearest, nearest_others
from .._graph.run import Run
from .confidence import hedge
from .network import Network, Spread
from .teacher import probabilities

NEIGHBOURS = 8


@dataclass(frozen=True)
class Anchors:
    # Positions among the reference's cells.
    cells: np.ndarray
    points: np.ndarray
    # Side by side, what the graph gave each anchor in each layer.
    messages: np.ndarray
    # Novelty, hedging, whether it is in an unlabelled population, and its distance to its nearest anchors.
    traits: np.ndarray


@dataclass(frozen=True)
class Calls:
    proba: np.ndarray
    hidden: np.ndarray
    novelty: np.ndarray
    novel: np.ndarray


@dataclass
class Recorder:
    """Multiplies by the graph, and keeps the anchors' rows of each product."""

    spread: Spread
    cells: np.ndarray
    products: list[np.ndarray] = field(default_factory=list)

    def __call__(self, x: torch.Tensor, known: torch.Tensor | None) -> torch.Tensor:
        product = self.spread(x) if known is None else known
        self.products.append(product[self.cells].cpu().numpy())
        return product

    def anchors(self, points: np.ndarray, traits: np.ndarray, run: Run) -> Anchors:
        points = points[self.cells]
        radius = _gap(nearest_others(points, NEIGHBOURS, run.device)[1])
        traits = np.column_stack([traits[self.cells], radius]).astype(np.float32)
        return Anchors(self.cells, points, np.hstack(self.products), traits)


def call(points: np.ndarray, anchors: Anchors, network: Network, run: Run) -> Calls:
    """Each cell's result depends on that cell alone."""
    index, distance = nearest(anchors.points, points, NEIGHBOURS, run.device)
    shares = np.full(index.shape, 1 / index.shape[1], np.float32)
    mean = csr.to_torch(csr.from_neighbours(index, shares, len(anchors.points)), run.device)
    pending = run.tensor(anchors.messages)

    def replay(x: torch.Tensor) -> torch.Tensor:
        nonlocal pending
        messages, pending = pending[:, : x.shape[1]], pending[:, x.shape[1] :]
        return csr.product(mean, messages)

    hidden, scores = network(run.tensor(points), replay)
    novelty, hedging, novel, radius = anchors.traits[index].mean(1).T
    # How much further the cell is from the anchors than they are from each other.
    excess = np.maximum(_gap(distance) - radius, 0)
    novel = (novel > 0.5) | (excess > 0.3)
    hedging = np.where(novel, 0.9, np.maximum(hedging, 0.45 * np.clip((excess - 0.1) / 0.2, 0, 1)))
    proba = hedge(probabilities(scores), run.tensor(hedging.astype(np.float32)))
    return Calls(proba.cpu().numpy(), hidden.cpu().numpy(), np.minimum(novelty + excess, 1), novel)


def _gap(distance: np.ndarray) -> np.ndarray:
    """1 - cosine to the three nearest anchors."""
    return np.square(distance[:, :3]).mean(1) / 2
