"""Annotation from start to end. `tl.scsemigcn` runs it, and so does GRASP for the labels that it lacks."""

from dataclasses import dataclass

import numpy as np

from .._annotate import pipeline
from .._annotate.settings import Settings
from .._annotate.supervision import Supervision
from .._annotate.vote import best_enhancement
from .._embed.space import Space
from .._graph.enhance import EnhanceSettings, Vanilla
from .._io.cache import Entry
from .._io.expression import Expression, Source, read_expression
from .._io.graph_request import GraphRequest
from . import graphs
from .paper import log_expression
from .reduce import Reduced, subjects


@dataclass(frozen=True)
class Annotated:
    result: pipeline.Annotation
    space: Space
    enhancement: EnhanceSettings
    graphs: list[Entry]


def annotate(
    request: GraphRequest,
    given: Supervision,
    settings: Settings,
    validation: np.ndarray | None = None,
    reduced: Reduced | None = None,
) -> Annotated:
    cells, run = request.cells, request.run
    genes = _paper_input(request, settings) if settings.published else None
    graph = graphs.similarity(request, given.codes, reduced, genes)

    enhancement = EnhanceSettings(**request.enhancement)
    if settings.enhance and validation is not None:
        enhancement = best_enhancement(graph.matrix, given.codes, validation, request.enhancement, run.device)
    operator, entries = (
        graphs.enhanced(request, graph, enhancement)
        if settings.enhance
        else (Vanilla(graph.matrix, run.device), graph.entries)
    )

    problem = pipeline.Problem(
        graph.reduced.points, subjects(cells, graph.reduced, run), given, genes, validation
    )
    return Annotated(
        pipeline.annotate(problem, operator, settings, run), graph.reduced.space, enhancement, entries
    )


def _paper_input(request: GraphRequest, settings: Settings) -> np.ndarray:
    data, cache = request.cells.data, request.simlr
    expression = (
        data if isinstance(data, Expression) else read_expression(cache.adata, Source.of(cache.arguments))
    )
    return log_expression(expression, request.run.device, weight=settings.refine)
