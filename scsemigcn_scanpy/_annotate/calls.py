"""From the network's scores to class probabilities."""

from dataclasses import dataclass

import numpy as np
import torch

from .._openset.novelty import OutOfDistribution
from .calibration import smooth_labels
from .teacher import probabilities


@dataclass(frozen=True)
class Calls:
    """The arrays have a row for each cell."""

    proba: np.ndarray
    hidden: np.ndarray
    novelty: np.ndarray
    unassigned: np.ndarray

    @classmethod
    def of(cls, hidden: torch.Tensor, scores: torch.Tensor, outside: OutOfDistribution) -> "Calls":
        """The classes of an unassigned cell stay in order, for users who force a label."""
        share = torch.tensor(np.where(outside.unassigned, 0.9, outside.smoothing), dtype=scores.dtype)
        proba = smooth_labels(probabilities(scores), share.to(scores.device)).cpu().numpy()
        # The published final ReLU can leave every class at zero.
        undecided = (scores == 0).all(1).cpu().numpy()
        return cls(proba, hidden.cpu().numpy(), outside.score, outside.unassigned | undecided)
