"""Data to try the package on, made on the spot."""

from ._simulate import simulate

__all__ = ["simulate"]
