"""How good a result is."""

from ._leakage import leakage

__all__ = ["leakage"]
