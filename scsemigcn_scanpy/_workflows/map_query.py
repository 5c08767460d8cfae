"""New cells against fitted models."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from .._annotate.calls import Calls
from .._embed.space import GeneSpace, Space
from .._io.model import convert
from .._io.model.convert import Model
from .._io.query import Matched, Query
from .._linalg import blocks
from .._linalg.blocks import Block
from .._linalg.run import Run
from .._openset.assess import Subjects
from .._openset.profiles import Sample
from .reduce import fit_space, read_sample

# The query's own axes are fitted on at most this many cells.
SAMPLE = 5000


@dataclass(frozen=True)
class Mapped:
    calls: Calls | None = None
    # The names of the genes that `calls` has positions of; None if the model knows no type by its genes.
    genes: np.ndarray | None = None
    latents: dict[str, np.ndarray] | None = None


def map_query(
    query: Query, annotation: Model | None, grasp: Model | None, run: Run, *, align: bool
) -> Mapped:
    mapped, space = Mapped(), None
    if annotation:
        classifier, space = convert.unpack_classifier(annotation, run), convert.unpack_space(annotation)
        if isinstance(space, GeneSpace) and "gene_profiles" in annotation:
            matched = query.matched(space)
            classifier = replace(classifier, types=classifier.types.restricted(matched.shared))
            (points, cells), mapped = _with_genes(query, matched, run), Mapped(genes=matched.space.genes)
        else:
            points, cells = _with_coordinates(query, space)
        mapped = replace(mapped, calls=classifier(points, cells, run, align=align))
    if grasp:
        embedder, own = convert.unpack_embedder(grasp, run), convert.unpack_gene_space(grasp)
        mapped = replace(
            mapped,
            latents=embedder(points if _same(space, own) else _place(query, query.matched(own))[0], run),
        )
    return mapped


def _with_genes(query: Query, matched: Matched, run: Run) -> tuple[np.ndarray, Subjects]:
    expression = query.expression
    sample = read_sample(
        expression, np.sort(run.random().permutation(np.flatnonzero(~expression.empty))[:SAMPLE])
    )
    points, empty, own = _place(query, matched, fit_space(expression, sample, run))

    def read(cells: np.ndarray) -> Sample:
        some = sample if len(sample.cells) < SAMPLE else read_sample(expression, cells)
        return some if matched.columns is None else replace(some, features=some.features[:, matched.columns])

    return points, Subjects(own, empty, query.batch, read)


def _with_coordinates(query: Query, space: Space) -> tuple[np.ndarray, Subjects]:
    if isinstance(space, GeneSpace):
        points, empty = _place(query, query.matched(space))
    else:
        points, empty = space(query.coordinates(space)), np.zeros(len(query.batch), bool)
    return points, Subjects(points, empty, query.batch, partial(Sample.of_coordinates, points))


def _place(query: Query, matched: Matched, *others: GeneSpace) -> list[np.ndarray]:
    """In one pass: each cell in the model's space, whether it is empty on those genes, and in any other spaces."""
    parts = query.expression.map(partial(_place_block, matched, others))
    return [np.concatenate(each) for each in zip(*parts, strict=True)]


def _place_block(matched: Matched, others: tuple[GeneSpace, ...], block: Block) -> list[np.ndarray]:
    shared = block if matched.columns is None else block[:, matched.columns]
    empty = blocks.row_sums(blocks.apply(shared, np.abs)) == 0
    return [matched.space(shared), empty, *(space(block) for space in others)]


def _same(first: Space | None, second: Space) -> bool:
    """Whether two models were fitted on the same cells, genes and seed, so that one pass serves both."""
    return (
        isinstance(first, GeneSpace)
        and isinstance(second, GeneSpace)
        and np.array_equal(first.genes, second.genes)
        and np.array_equal(first.projection.loadings, second.projection.loadings)
    )
