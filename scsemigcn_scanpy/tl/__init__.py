"""Annotation and decomposition."""

from ._grasp import grasp
from ._map_query import map_query
from ._pseudo_label import pseudo_label
from ._scsemigcn import scsemigcn
from ._suggest_cells import suggest_cells

__all__ = ["grasp", "map_query", "pseudo_label", "scsemigcn", "suggest_cells"]
