"""The checked input of GRASP and its attribute graphs. No long work is done here."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._linalg.run import Run
from . import arguments, inherit, runtime, slots
from .cache import Cache
from .covariates import CovariateColumns
from .expression import Expression, Source, read_expression
from .graphs import ATTRIBUTE_GRAPHS

N_NEIGHBORS = 15
GRAPH_ARGUMENTS = {**inherit.SOURCE, "use_rep": None, "n_neighbors": N_NEIGHBORS, "rng": 0}


@dataclass(frozen=True)
class GraspRequest:
    expression: Expression
    columns: CovariateColumns
    # The coordinates that `use_rep` names, to build the graphs in.
    points: np.ndarray | None
    cache: Cache
    run: Run

    def params(self) -> dict[str, Any]:
        return slots.params(**self.columns.params(), **self.cache.arguments)

    def slot(self, graph: str) -> str:
        """The key in `obsp`."""
        prefix = "" if self.cache.key == ATTRIBUTE_GRAPHS else f"{self.cache.key}_"
        return f"{prefix}{graph}_connectivities"


def read_grasp_request(cache: Cache, columns: CovariateColumns, device: runtime.Device) -> GraspRequest:
    asked = cache.arguments
    slots.check_key_added(cache.key)
    arguments.count("n_neighbors", asked["n_neighbors"])
    run = runtime.read_run(asked["rng"], device)
    points = None if asked["use_rep"] is None else slots.representation(cache.adata, asked["use_rep"])
    return GraspRequest(
        read_expression(cache.adata, Source.of(asked)), columns, points, cache.using(rng=run.seed), run
    )
