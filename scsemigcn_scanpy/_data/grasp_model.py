"""GRASP's fitted model as plain arrays in `uns`, and the cells that it is fitted on."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy import sparse

from .._graph import blocks
from .._graph.reduce import TOTAL
from .._graph.run import Run
from .._graph.sampling import spread_sample
from .._grasp import design
from .._grasp.fit import TRAINING_CELLS, Fitted
from .._grasp.model import Embedder
from .._grasp.settings import Settings
from .._grasp.target import make_target
from .._grasp.train import Cells
from .expression import Expression
from .grasp_attributes import Attributes
from .model import model_record
from .reduction import Reducer

# The training sample is read into memory with all its genes, so deep or dense data gives a smaller one.
TRAINING_VALUES = 2**26


def training_cells(
    expression: Expression,
    reduced: np.ndarray,
    codes: dict[str, np.ndarray],
    graphs: dict[str, sparse.csr_matrix],
    genes: int | np.ndarray,
    settings: Settings,
    run: Run,
) -> Cells:
    """A sample of the cells with the expression of the decoded genes. Its neighbours come from all cells."""
    usable = np.flatnonzero(~expression.empty)
    unplaced = usable[codes["group"][usable] < 0]
    codes = codes | {
        "group": design.with_populations(codes["group"], unplaced, reduced, graphs["cross_batch"])
    }
    strata = design.joint(*(values[usable] for values in codes.values()))
    most = int(np.clip(TRAINING_VALUES // expression.stored_per_cell, TRAINING_CELLS // 4, TRAINING_CELLS))
    chosen = spread_sample(strata, most, run.random())
    sample = expression.rows(usable[chosen])
    if expression.kind == "normalised":
        sample = blocks.log_normalise(sample, TOTAL)
    target = make_target(sample, design.joint(strata[chosen]), genes, counts=expression.kind == "counts")
    own_graphs = {name: graphs[settings.graph(name)] for name in codes}
    return Cells(reduced, codes, own_graphs, usable[chosen], target)


def model_arrays(
    fitted: Fitted, reducer: Reducer, expression: Expression, attributes: Attributes
) -> dict[str, Any]:
    return {
        **model_record(reducer, expression.genes),
        "embedder": fitted.embedder.to_arrays(),
        "generator": fitted.generator.to_arrays(),
        "levels": {name: labels.classes.to_numpy() for name, labels in attributes.labels.items()},
        "values": expression.kind,
        "total": float(np.median(expression.totals[~expression.empty])),
    }


def embed_query(
    record: Mapping[str, Any], reduced: np.ndarray, device: torch.device
) -> dict[str, np.ndarray]:
    """The latents of new cells, by name, from their place in the reference's reduced space."""
    return Embedder.from_arrays(record["model"]["embedder"], device)(reduced)
