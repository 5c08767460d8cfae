"""From checked expression to reduced cells, in one pass, and the map that does the same for new cells."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._graph import blocks
from .._graph.blocks import Block
from .._graph.reduce import Projection, fit_projection
from .expression import Expression
from .values import Values

# The projection is fitted on at most this many cells, and about this many stored values.
FIT_CELLS = 10_000
FIT_VALUES = 2**24


@dataclass(frozen=True)
class Reducer:
    """Maps a block of expression that holds these `values` to the reduced space."""

    values: Values
    projection: Projection

    def __call__(self, block: Block) -> np.ndarray:
        return self.projection(self.values.linear(block))

    def to_arrays(self) -> dict[str, Any]:
        return {"values": dict(vars(self.values)), "projection": dict(vars(self.projection))}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> "Reducer":
        return cls(Values(**arrays["values"]), Projection(**arrays["projection"]))


def reduce(expression: Expression, seed: int) -> tuple[Reducer, np.ndarray]:
    """The map, fitted on a sample of the cells, and every cell's place in the reduced space."""
    cells = np.flatnonzero(~expression.empty)
    most = int(np.clip(FIT_VALUES // expression.stored_per_cell, 4000, FIT_CELLS))
    if len(cells) > most:
        cells = np.sort(np.random.default_rng(seed).choice(cells, most, replace=False))
    reducer = fit_reducer(expression.values.linear(expression.rows(cells)), expression.values, seed)
    return reducer, np.vstack(expression.map(reducer))


def fit_reducer(sample: Block, values: Values, seed: int) -> Reducer:
    """Fit on a sample whose log transform, if it had one, is undone."""
    depth = 0.0 if values.comparable else float(np.median(blocks.row_sums(sample)))
    return Reducer(values, fit_projection(sample, scaled=values.kind == "scaled", depth=depth, seed=seed))
