"""Graphs between cells."""

from ._attribute_graphs import attribute_graphs

__all__ = ["attribute_graphs"]
