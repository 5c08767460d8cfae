"""Pictures of stored results.

Each function draws into `ax` or a new figure. With `show=False` it returns its axes, as scanpy's do.
"""

from ._annotation import annotation
from ._confusion import confusion
from ._graph import graph
from ._latents import latents
from ._leakage import leakage
from ._markers import markers
from ._training import training

__all__ = ["annotation", "confusion", "graph", "latents", "leakage", "markers", "training"]
