"""Where and with which seed a computation runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import torch

from .._graph.run import Run
from . import report

Seed: TypeAlias = int | np.random.Generator | None
Device: TypeAlias = str | torch.device | None


def read_seed(rng: Seed) -> int:
    """An integer that can be recorded and that reproduces the run. None draws a fresh one."""
    if isinstance(rng, int | np.integer) and 0 <= rng < 2**31:
        return int(rng)
    if isinstance(rng, int | np.integer) and rng < 0:
        raise ValueError(f"rng must be a seed of 0 or more, or a generator, not {rng}.")
    return int(np.random.default_rng(rng).integers(2**31))


def read_device(device: Device) -> torch.device:
    """The chosen device, checked; by default a CUDA GPU if there is one."""
    if device is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        chosen = torch.device(device)
        torch.zeros(1, device=chosen).cpu()
        usable = chosen.type in ("cpu", "cuda")
    except (AssertionError, ImportError, RuntimeError) as error:
        raise ValueError(f"Device {device!r} is not available ({error}). Pass device='cpu'.") from error
    if not usable:
        raise ValueError(f"Device {device!r} lacks sparse CSR products. Pass device='cpu' or 'cuda'.")
    return chosen


def read_run(rng: Seed, device: Device) -> Run:
    return Run(read_seed(rng), read_device(device), report.progress)


@contextmanager
def clear_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError("The GPU ran out of memory. Pass device='cpu', or use fewer cells.") from error
