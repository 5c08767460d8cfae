"""Messages and progress bars that follow `scanpy.settings.verbosity`."""

from collections.abc import Iterable
from typing import TypeVar

import scanpy as sc
from scanpy.logging import info, warning
from tqdm import tqdm

__all__ = ["examples", "info", "progress", "warning"]

T = TypeVar("T")


def progress(steps: Iterable[T], description: str) -> Iterable[T]:
    """A bar that appears once a step has run for two seconds, unless only errors are shown."""
    silent = sc.settings.verbosity < sc.Verbosity.warning
    return tqdm(steps, description, delay=2, leave=False, disable=silent)


def examples(values: Iterable[object], most: int = 12) -> str:
    """The first few values, quoted, for a message."""
    values = list(values)
    more = f" and {len(values) - most} more" if len(values) > most else ""
    return ", ".join(repr(str(value)) for value in values[:most]) + more if values else "none"
