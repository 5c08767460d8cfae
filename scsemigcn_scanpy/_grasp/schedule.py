"""Minibatches and the stopping rule."""

import numpy as np
import torch
from torch.optim.lr_scheduler import ReduceLROnPlateau

# Small data is passed over several times in an epoch, so that an epoch always makes headway.
FEWEST_STEPS = 16


def minibatches(cells: np.ndarray, size: int, random: np.random.Generator) -> list[np.ndarray]:
    """One epoch of shuffled minibatches of about equal size."""
    per_pass = max(1, round(len(cells) / size))
    passes = range(-(-FEWEST_STEPS // per_pass))
    return [part for _ in passes for part in np.array_split(random.permutation(cells), per_pass)]


def plateau_schedule(optimiser: torch.optim.Optimizer, tolerance: float) -> ReduceLROnPlateau:
    """Divides the learning rate by three when an epoch gains less than `tolerance`."""
    return ReduceLROnPlateau(optimiser, factor=1 / 3, patience=0, threshold=tolerance, threshold_mode="abs")


def converged(schedule: ReduceLROnPlateau, loss: float) -> bool:
    """Take an epoch's loss, and tell whether the rate has now been lowered three times."""
    if not np.isfinite(loss):
        raise FloatingPointError(
            "GRASP's loss is no longer finite, so nothing was stored. Look for extreme values in the "
            "expression, or say what they are with values=."
        )
    schedule.step(loss)
    return schedule.get_last_lr()[0] < schedule.optimizer.defaults["lr"] * schedule.factor**2.5
