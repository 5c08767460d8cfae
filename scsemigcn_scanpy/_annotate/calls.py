"""What is said about each cell."""

from dataclasses import dataclass

import numpy as np

from .._openset.assess import Assessment


@dataclass(frozen=True)
class Calls:
    """The arrays have a row for each cell."""

    # The probability of each class, given that the cell is of one of them.
    proba: np.ndarray
    hidden: np.ndarray
    openset: Assessment
