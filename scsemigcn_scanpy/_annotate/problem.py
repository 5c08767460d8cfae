"""What goes into an annotation, and what comes out."""

from dataclasses import dataclass

import numpy as np

from .confidence import Calls
from .query import Anchors
from .train import Trained


@dataclass(frozen=True)
class Problem:
    """Reduced cells, and their labels with -1 for none."""

    points: np.ndarray
    codes: np.ndarray
    empty: np.ndarray
    # The network's input in place of `points`, for the published network.
    genes: np.ndarray | None = None
    validation: np.ndarray | None = None


@dataclass(frozen=True)
class Annotation:
    calls: Calls
    # For labelled cells: the chance that the label is wrong, and the call without it. NaN and -1 otherwise.
    doubt: np.ndarray
    likeliest: np.ndarray
    # The probability that each cross-validated cell got for its own label.
    held_out: np.ndarray
    trained: Trained
    anchors: Anchors
    anchor_cells: np.ndarray
