"""Calling new cells with a fitted network."""

from dataclasses import dataclass

import numpy as np

from .._embed.correction import correct_batches
from .._graph.landmarks import LandmarkGraph, Landmarks
from .._linalg import csr
from .._linalg.neighbours import nearest
from .._linalg.run import Run
from .._openset.assess import Reference, Subjects, assess
from .._openset.profiles import Profiles
from .calls import Calls
from .gcn import GCN
from .teacher import probabilities


@dataclass(frozen=True)
class Classifier:
    gcn: GCN
    landmarks: Landmarks
    # Where the landmarks were before batch correction, and their chance of being of no known type.
    uncorrected: np.ndarray
    novelty: np.ndarray
    types: Profiles

    def __call__(self, points: np.ndarray, cells: Subjects, run: Run, *, align: bool) -> Calls:
        """`points` are in the model's space, which has no axis for a type that it never saw."""
        start, end = self.uncorrected, self.landmarks.points
        if align:
            joint = correct_batches(np.vstack([end, points]), np.pad(cells.batch + 1, (len(end), 0)), run)
            start, points = np.split(joint, [len(end)])
        if not np.array_equal(start, end):
            # Each cell moves as its nearest landmarks do, from where they are now to where the network knows them.
            index, _ = nearest(start, points, self.landmarks.n_neighbors, run.device)
            points = points + csr.averaging(index, len(end)) @ (end - start)
        graph = LandmarkGraph(self.landmarks, points, run)
        hidden, scores = self.gcn(run.tensor(points), graph)
        proba, reference = (
            probabilities(scores).cpu().numpy(),
            Reference(self.types, graph.weights @ self.novelty),
        )
        openset = assess(cells, np.hstack([points, cells.points]), proba.argmax(1), reference, run)
        return Calls(proba, hidden.cpu().numpy(), openset)
