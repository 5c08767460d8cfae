"""The checked cells of a call: their expression or coordinates, and their batches."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from anndata import AnnData

from . import slots
from .cache import digest
from .expression import Expression, Source, read_expression
from .labels import read_batches


@dataclass(frozen=True)
class Cells:
    """`data` is the expression, or the coordinates that `use_rep` names."""

    data: Expression | np.ndarray
    batch: np.ndarray | None = None
    use_rep: str = ""

    @property
    def empty(self) -> np.ndarray:
        return self.data.empty if isinstance(self.data, Expression) else np.zeros(len(self.data), bool)

    @property
    def fingerprint(self) -> str:
        return digest(
            self.data.fingerprint if isinstance(self.data, Expression) else self.data,
            self.batch,
            self.use_rep,
        )


def read_cells(adata: AnnData, arguments: Mapping[str, Any]) -> Cells:
    batch_key, use_rep = arguments["batch_key"], arguments["use_rep"]
    batch = None if batch_key is None else read_batches(adata, batch_key).codes
    data = (
        read_expression(adata, Source.of(arguments))
        if use_rep is None
        else slots.representation(adata, use_rep)
    )
    cells = Cells(data, batch, use_rep or "")
    if (~cells.empty).sum() < 3:
        raise ValueError(
            f"A graph needs at least 3 cells with expression, and adata has {(~cells.empty).sum()}."
        )
    return cells
