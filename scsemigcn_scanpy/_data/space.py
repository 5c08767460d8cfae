"""The cells as points: reduced from expression or taken from `obsm`, then corrected for batch."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData

from .._graph.integrate import integrate
from .._graph.run import Run
from . import slots
from .expression import Expression, Source, read_expression
from .labels import read_batches
from .model import FORMAT, model_record
from .reduction import Reducer, reduce


@dataclass(frozen=True)
class Origin:
    """The arguments that say what the points are made from."""

    source: Source
    use_rep: str | None = None
    batch_key: str | None = None

    def params(self) -> dict[str, Any]:
        return slots.params(**self.source.params(), use_rep=self.use_rep, batch_key=self.batch_key)

    def completed(self, params: Mapping[str, Any], adata: AnnData) -> "Origin":
        """With the choices of an earlier call wherever this one made none, as far as their slots exist."""
        origin = self
        if self.use_rep is None and self.source.is_default():
            use_rep = params.get("use_rep") if params.get("use_rep") in adata.obsm else None
            origin = replace(origin, source=self.source.or_recorded(params, adata), use_rep=use_rep)
        if self.batch_key is None and params.get("batch_key") in adata.obs.columns:
            origin = replace(origin, batch_key=params["batch_key"])
        return origin


@dataclass(frozen=True)
class Space:
    points: np.ndarray
    # The start of a model: what takes new cells to this space, before batch correction.
    model: Mapping[str, Any]


@dataclass(frozen=True)
class Cells:
    """Checked input: expression, or the coordinates that `use_rep` names."""

    origin: Origin
    data: Expression | np.ndarray
    batch: np.ndarray | None
    empty: np.ndarray
    fingerprint: str

    def place(self, run: Run) -> Space:
        if isinstance(self.data, Expression):
            reducer, points = reduce(self.data, run.seed)
            model = model_record(reducer, self.data.genes)
            # In one spot, all empty cells would share the same neighbours, at a cost quadratic in their number.
            points[self.empty, :5] += run.random().normal(0, 0.03, points[self.empty, :5].shape)
        else:
            # The settings of later stages assume points of about unit length around the origin.
            size = max(float(np.sqrt(self.data.var(0).sum())), 1e-12)
            model = {
                "format": FORMAT,
                "use_rep": self.origin.use_rep,
                "centre": self.data.mean(0),
                "size": size,
            }
            points = rescaled(self.data, model)
        return Space(points if self.batch is None else integrate(points, self.batch, run), model)

    def uncorrected(self, space: Space, index: np.ndarray) -> np.ndarray:
        """Where these cells are before batch correction."""
        if self.batch is None:
            return space.points[index]
        if isinstance(self.data, Expression):
            return Reducer.from_arrays(space.model["reducer"])(self.data.rows(index))
        return rescaled(self.data[index], space.model)


def read_cells(adata: AnnData, origin: Origin) -> Cells:
    batch = None if origin.batch_key is None else read_batches(adata, origin.batch_key).codes
    digest = hashlib.sha256(b"" if batch is None else batch.tobytes())
    if origin.use_rep is None:
        expression = read_expression(adata, origin.source)
        digest.update(expression.fingerprint.encode())
        cells = Cells(origin, expression, batch, expression.empty, digest.hexdigest())
    else:
        points = slots.representation(adata, origin.use_rep)
        digest.update(points.data)
        cells = Cells(origin, points, batch, np.zeros(len(points), bool), digest.hexdigest())
    if (~cells.empty).sum() < 3:
        raise ValueError(
            f"A graph needs at least 3 cells with expression, and adata has {(~cells.empty).sum()}."
        )
    return cells


def rescaled(points: np.ndarray, model: Mapping[str, Any]) -> np.ndarray:
    return ((points - model["centre"]) / model["size"]).astype(np.float32)
