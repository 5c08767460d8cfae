"""Graphs between cells, and message passing on them."""
