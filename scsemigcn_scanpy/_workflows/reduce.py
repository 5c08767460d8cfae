"""From checked cells to reduced ones."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._embed.space import CoordinateSpace, GeneSpace, Space
from .._io.cells import Cells
from .._io.expression import Expression
from .._io.query import Matched
from .._linalg import blocks
from .._linalg.blocks import Block
from .._linalg.run import Run

# The projection is fitted on at most this many cells, and about this many stored values.
FIT_CELLS = 10_000
FIT_VALUES = 2**24


@dataclass(frozen=True)
class Reduced:
    space: Space
    points: np.ndarray


def reduce(cells: Cells, run: Run) -> Reduced:
    """Fit the space, on a sample if the cells are many, and place every cell in it."""
    if isinstance(cells.data, Expression):
        space = _fit_space(cells.data, run)
        return Reduced(space, place(cells, space, run))
    rescale = CoordinateSpace.fit(cells.data, cells.use_rep)
    return Reduced(rescale, rescale(cells.data))


def place(cells: Cells, space: Space, run: Run) -> np.ndarray:
    points = np.vstack(cells.data.map(space)) if isinstance(cells.data, Expression) else space(cells.data)
    # In one spot, all empty cells would share the same neighbours, at a cost quadratic in their number.
    points[cells.empty, :5] += run.random().normal(0, 0.03, points[cells.empty, :5].shape)
    return points


def place_query(expression: Expression, matched: Matched) -> tuple[np.ndarray, np.ndarray]:
    """Each cell's place in a model's space, and whether it is empty on the model's genes."""
    points, empty = zip(*expression.map(partial(_place_block, matched)), strict=True)
    return np.vstack(points), np.concatenate(empty)


def _fit_space(expression: Expression, run: Run) -> GeneSpace:
    cells = np.flatnonzero(~expression.empty)
    most = int(np.clip(FIT_VALUES // expression.stored_per_cell, 4000, FIT_CELLS))
    if len(cells) > most:
        cells = np.sort(run.random().choice(cells, most, replace=False))
    return GeneSpace.fit(
        expression.values.linear(expression.rows(cells)), expression.names, expression.values, run.seed
    )


def _place_block(matched: Matched, block: Block) -> tuple[np.ndarray, np.ndarray]:
    block = block if matched.columns is None else block[:, matched.columns]
    return matched.space(block), blocks.row_sums(blocks.apply(block, np.abs)) == 0
