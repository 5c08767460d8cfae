"""Message passing for cells outside the graph: each takes the messages that its nearest landmarks got."""

from dataclasses import dataclass

import numpy as np
import torch

from .._linalg import csr
from .._linalg.neighbours import nearest
from .._linalg.run import Run
from .._linalg.sampling import stratified_sample

LANDMARKS = 4000


def choose_landmarks(strata: np.ndarray, run: Run) -> np.ndarray:
    return stratified_sample(strata, LANDMARKS, run.random())


@dataclass(frozen=True)
class Landmarks:
    """Some of the cells that a model was fitted on."""

    points: np.ndarray
    # By the name of each graph layer, what it aggregated for each landmark.
    messages: dict[str, np.ndarray]
    # How many landmarks a new cell is linked to.
    n_neighbors: int


class LandmarkGraph:
    """The bipartite graph from the landmarks to some new cells."""

    def __init__(self, landmarks: Landmarks, points: np.ndarray, run: Run) -> None:
        index, self.distance = nearest(landmarks.points, points, landmarks.n_neighbors, run.device)
        self.weights = csr.averaging(index, len(landmarks.points))
        self.adjacency = csr.to_torch(self.weights, run.device)
        self.sources: dict[str, torch.Tensor] = {
            name: run.tensor(x) for name, x in landmarks.messages.items()
        }
