"""Calling new cells with a fitted network."""

from dataclasses import dataclass

import numpy as np

from .._embed.correction import correct_batches
from .._graph.landmarks import LandmarkGraph, Landmarks
from .._linalg import csr
from .._linalg.neighbours import nearest
from .._linalg.run import Run
from .._openset.novelty import of_new_cells
from .calls import Calls
from .gcn import GCN


@dataclass(frozen=True)
class Classifier:
    gcn: GCN
    landmarks: Landmarks
    # Where the landmarks were before batch correction.
    uncorrected: np.ndarray
    novelty: np.ndarray

    def __call__(self, points: np.ndarray, batch: np.ndarray | None, empty: np.ndarray, run: Run) -> Calls:
        points = self._aligned(points, batch, run)
        graph = LandmarkGraph(self.landmarks, points, run)
        hidden, scores = self.gcn(run.tensor(points), graph)
        return Calls.of(hidden, scores, of_new_cells(self.novelty, graph, empty))

    def _aligned(self, points: np.ndarray, batch: np.ndarray | None, run: Run) -> np.ndarray:
        """Move each cell as its nearest landmarks were moved by batch correction, after aligning any new batches."""
        start, end = self.uncorrected, self.landmarks.points
        if batch is not None:
            joint = correct_batches(np.vstack([end, points]), np.pad(batch + 1, (len(end), 0)), run)
            start, points = np.split(joint, [len(end)])
        if np.array_equal(start, end):
            return points
        index, _ = nearest(start, points, self.landmarks.n_neighbors, run.device)
        return points + csr.averaging(index, len(end)) @ (end - start)
