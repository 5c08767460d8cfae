"""Graphs between cells."""

from ._attribute_graphs import attribute_graphs
from ._network_enhance import network_enhance
from ._simlr_similarity import simlr_similarity

__all__ = ["attribute_graphs", "network_enhance", "simlr_similarity"]
