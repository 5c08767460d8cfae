"""New cells against fitted models."""

import numpy as np

from .._annotate.calls import Calls
from .._embed.space import GeneSpace, Space
from .._io.model import convert
from .._io.model.convert import Model
from .._io.query import Query
from .._linalg.run import Run
from .reduce import place_query


def map_query(
    query: Query, annotation: Model | None, grasp: Model | None, run: Run
) -> tuple[Calls | None, dict[str, np.ndarray] | None]:
    """The calls and the latents, as far as there is a model for them."""
    calls = latents = space = None
    if annotation:
        classifier, space = convert.unpack_classifier(annotation, run), convert.unpack_space(annotation)
        points, empty = _place(query, space)
        calls = classifier(points, query.batch, empty, run)
    if grasp:
        embedder, own = convert.unpack_embedder(grasp, run), convert.unpack_space(grasp)
        latents = embedder(points if _same(space, own) else _place(query, own)[0], run)
    return calls, latents


def _place(query: Query, space: Space) -> tuple[np.ndarray, np.ndarray]:
    if isinstance(space, GeneSpace):
        return place_query(query.expression, query.matched(space))
    points = space(query.coordinates(space))
    return points, np.zeros(len(points), bool)


def _same(first: Space | None, second: Space) -> bool:
    """Whether two models were fitted on the same cells, genes and seed, so that one pass serves both."""
    return (
        isinstance(first, GeneSpace)
        and isinstance(second, GeneSpace)
        and np.array_equal(first.genes, second.genes)
        and np.array_equal(first.projection.loadings, second.projection.loadings)
    )
