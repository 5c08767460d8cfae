"""What every long computation is told about how to run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import torch

CPU = torch.device("cpu")


@dataclass(frozen=True)
class Run:
    seed: int = 0
    device: torch.device = CPU
    progress: Callable[[Iterable[int], str], Iterable[int]] = lambda steps, _: steps

    def random(self) -> np.random.Generator:
        """A fresh stream, so that a step's result does not depend on which steps ran before it."""
        return np.random.default_rng(self.seed)

    def tensor(self, values: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(np.require(values, requirements=["C", "W"]), device=self.device)
