"""Annotate cells from a few labels (scSemiGCN) and decompose their expression (GRASP)."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from . import datasets, get, metrics, pl, pp, tl

__version__ = "0.1.0"
__all__ = ["datasets", "get", "metrics", "pl", "pp", "tl"]


def __getattr__(name: str) -> ModuleType:
    # scanpy and torch take seconds to import, which `scsemigcn --help` must not pay.
    if name in __all__:
        return import_module(f".{name}", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
