"""From checked cells to reduced ones."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from .._embed.rare import Residuals, rare_cells
from .._embed.space import CoordinateSpace, GeneSpace, Space, Values
from .._io.cells import Cells
from .._io.expression import Expression
from .._linalg.blocks import Block
from .._linalg.run import Run
from .._linalg.sampling import stratified_sample
from .._openset.assess import Subjects
from .._openset.profiles import Sample

# The projection is fitted on at most so many cells, as far as possible with about this many stored values.
FIT_CELLS = 4000, 10_000
PILOT_CELLS = 1500
FIT_VALUES = 2**24


@dataclass(frozen=True)
class Reduced:
    space: Space
    points: np.ndarray


def reduce(cells: Cells, run: Run, codes: np.ndarray | None = None) -> Reduced:
    """Fit the space, on a sample if the cells are many, and place every cell in it. `codes` are the labels."""
    if isinstance(cells.data, Expression):
        space = fit_space(cells.data, read_sample(cells.data, _fitting_cells(cells.data, codes, run)), run)
        return Reduced(space, place(cells, space, run))
    rescale = CoordinateSpace.fit(cells.data, cells.use_rep)
    return Reduced(rescale, rescale(cells.data))


def subjects(cells: Cells, corrected: Reduced, run: Run) -> Subjects:
    """The cells as the open-set model takes them."""
    points = corrected.points if cells.batch is None else place(cells, corrected.space, run)
    read = (
        partial(read_sample, cells.data)
        if isinstance(cells.data, Expression)
        else partial(Sample.of_coordinates, points)
    )
    return Subjects(
        points, cells.empty, np.zeros(len(points), np.int64) if cells.batch is None else cells.batch, read
    )


def is_sampled(cells: Cells) -> bool:
    return isinstance(cells.data, Expression) and (~cells.empty).sum() > _sample_size(cells.data)


def read_sample(expression: Expression, cells: np.ndarray) -> Sample:
    return Sample(cells, expression.values.linear(expression.rows(cells)), expression.kind == "scaled")


def fit_space(expression: Expression, sample: Sample, run: Run) -> GeneSpace:
    return GeneSpace.fit(sample.features, expression.names, expression.values, run.seed)


def place(cells: Cells, space: Space, run: Run) -> np.ndarray:
    points = np.vstack(cells.data.map(space)) if isinstance(cells.data, Expression) else space(cells.data)
    # In one spot, all empty cells would share the same neighbours, at a cost quadratic in their number.
    points[cells.empty, :5] += run.random().normal(0, 0.03, points[cells.empty, :5].shape)
    return points


def _sample_size(expression: Expression) -> int:
    return int(np.clip(FIT_VALUES // expression.stored_per_cell, *FIT_CELLS))


def _fitting_cells(expression: Expression, codes: np.ndarray | None, run: Run) -> np.ndarray:
    """All cells with expression, or a sample: some of each label, the rare cells, and the rest at random."""
    cells, size = np.flatnonzero(~expression.empty), _sample_size(expression)
    if len(cells) <= size:
        return cells
    shuffled = run.random().permutation(cells)
    codes = np.where(expression.empty, -1, -1 if codes is None else codes)
    labelled = stratified_sample(codes, size // 10, run.random())
    pilot = read_sample(expression, np.concatenate([labelled, shuffled[:PILOT_CELLS]]))
    blocks = pilot.features[len(labelled) :], pilot.features[: len(labelled)]
    residuals = Residuals.fit(*blocks, codes[labelled], scaled=pilot.scaled, seed=run.seed)
    measured = np.vstack(expression.map(partial(_measure, residuals, expression.values)))
    rare = cells[rare_cells(measured[cells], size // 10)]
    rest = np.union1d(labelled, shuffled[: size - len(rare) - len(labelled)])
    return np.sort(np.concatenate([rare, np.setdiff1d(rest, rare)]))


def _measure(residuals: Residuals, values: Values, block: Block) -> np.ndarray:
    return residuals(values.linear(block))
