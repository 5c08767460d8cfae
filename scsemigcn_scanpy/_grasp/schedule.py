"""Minibatches and the stopping rule."""

import numpy as np
import torch

# Small data is passed over several times in an epoch, so that an epoch always makes headway.
FEWEST_STEPS = 16


def minibatches(cells: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One epoch of shuffled minibatches of about equal size."""
    per_pass = max(1, round(len(cells) / size))
    passes = range(-(-FEWEST_STEPS // per_pass))
    return [part for _ in passes for part in np.array_split(random.permutation(cells), per_pass)]


class Plateau:
    """Divides the learning rate by three when an epoch gains less than `tolerance`, and stops the third time."""

    def __init__(self, optimiser: torch.optim.Optimizer, tolerance: float) -> None:
        self.optimiser, self.tolerance = optimiser, tolerance
        self.best, self.stalls = np.inf, 0

    def reached(self, loss: float) -> bool:
        if not np.isfinite(loss):
            raise FloatingPointError(
                "GRASP's loss is no longer finite, so nothing was stored. Look for extreme values in the "
                "expression, or say what they are with values=."
            )
        if loss > self.best - self.tolerance:
            self.stalls += 1
            for group in self.optimiser.param_groups:
                group["lr"] /= 3
        self.best = min(self.best, loss)
        return self.stalls == 3
