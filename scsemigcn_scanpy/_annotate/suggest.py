"""Which cells to label: those that best stand for the cells about which least is known."""

import numpy as np

from .._graph.enhance import Operator
from .._graph.run import Run


def suggest(
    points: np.ndarray, codes: np.ndarray, empty: np.ndarray, operator: Operator, n: int, run: Run
) -> np.ndarray:
    from .._graph.neighbours import k_means, nearest

    smooth = operator(run.tensor(points)).cpu().numpy()
    free = np.flatnonzero((codes < 0) & ~empty)
    return free[nearest(smooth[free], k_means(smooth, n, run), 1)[0][:, 0]]
