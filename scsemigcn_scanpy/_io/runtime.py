"""Where and with which seed a computation runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np
import torch
from scipy import sparse

from .._linalg import csr
from .._linalg.run import CPU, Run
from . import report

Seed: TypeAlias = int | np.random.Generator | None
Device: TypeAlias = str | torch.device | None

DEVICE_TYPES = ("cpu", "cuda")


def read_seed(rng: Seed) -> int:
    """An integer that can be recorded and that reproduces the run. None draws a fresh one."""
    if isinstance(rng, int | np.integer) and 0 <= rng < 2**31:
        return int(rng)
    if isinstance(rng, int | np.integer) and rng < 0:
        raise ValueError(f"rng must be a seed of 0 or more, or a generator, not {rng}.")
    return int(np.random.default_rng(rng).integers(2**31))


def read_device(device: Device) -> torch.device:
    """The chosen device, tried. By default it is a CUDA GPU if there is one that works, and otherwise the CPU."""
    if device is not None:
        if (fault := _fault(device)) is not None:
            raise ValueError(f"Device {device!r} is not available ({fault}). Pass device='cpu'.")
        return torch.device(device)
    if not torch.cuda.is_available():
        return CPU
    if (fault := _fault("cuda")) is not None:
        report.warning(f"Using the CPU, because the GPU that torch lists does not work: {fault}")
    return torch.device("cpu" if fault else "cuda")


def _fault(device: str | torch.device) -> str | None:
    """Why the device cannot be used. A GPU too old for this build of torch fails only when a kernel runs."""
    try:
        if torch.device(device).type not in DEVICE_TYPES:
            return "only 'cpu' and 'cuda' have sparse CSR products"
        ones = torch.ones(2, 2, dtype=torch.float32, device=device)
        torch.sparse.mm(csr.to_torch(sparse.identity(2), ones.device), ones @ ones).cpu()
    except (AssertionError, ImportError, RuntimeError, torch.cuda.DeferredCudaCallError) as error:
        return str(error).strip().partition("\n")[0] or repr(error)
    return None


def read_run(rng: Seed, device: Device) -> Run:
    return Run(read_seed(rng), read_device(device), report.progress)


@contextmanager
def clear_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise MemoryError("The GPU ran out of memory. Pass device='cpu', or use fewer cells.") from error
