"""The attribute graphs in `obsp`: building them, storing them, and telling whether stored ones still hold."""

import hashlib
from dataclasses import dataclass

import numpy as np
import torch
from anndata import AnnData
from scipy import sparse

from .._graph.attribute import attribute_graphs
from . import arguments, report, slots
from .expression import Expression
from .grasp_attributes import Attributes

DEFAULT_KEY = "attribute_graphs"
N_NEIGHBORS = 15
NAMES = ("cross_batch", "cross_group", "within_condition")


@dataclass(frozen=True)
class GraphRequest:
    """What the graphs are to be made from, and the key they are kept under."""

    key: str
    n_neighbors: int
    use_rep: str | None
    # The coordinates that `use_rep` names.
    points: np.ndarray | None
    fingerprint: str
    # Whether `pp.attribute_graphs` chose these settings. If not, the graphs are a by-product and never reused.
    chosen: bool

    def slot(self, name: str) -> str:
        return f"{name}_connectivities" if self.key == DEFAULT_KEY else f"{self.key}_{name}_connectivities"

    def build(
        self, reduced: np.ndarray, codes: dict[str, np.ndarray], device: torch.device
    ) -> dict[str, sparse.csr_matrix]:
        return attribute_graphs(
            reduced if self.points is None else self.points, codes, self.n_neighbors, device
        )

    def write(self, adata: AnnData, graphs: dict[str, sparse.csr_matrix], params: dict[str, object]) -> None:
        if "condition_key" in adata.uns.get(self.key, {}).get("params", {}):
            adata.obsp.pop(self.slot("within_condition"), None)
        for name, graph in graphs.items():
            adata.obsp[self.slot(name)] = graph
        adata.uns[self.key] = {
            "params": slots.params(**params, n_neighbors=self.n_neighbors, use_rep=self.use_rep),
            "fingerprint": self.fingerprint,
            "chosen": self.chosen,
        }


def request_graphs(
    adata: AnnData,
    expression: Expression,
    attributes: Attributes,
    *,
    key: str,
    n_neighbors: int,
    use_rep: str | None,
    chosen: bool,
) -> GraphRequest:
    slots.check_key_added(key)
    n_neighbors = arguments.count("n_neighbors", n_neighbors)
    digest = hashlib.sha256(f"{expression.fingerprint}{attributes.fingerprint()}".encode())
    points = None if use_rep is None else slots.representation(adata, use_rep)
    if points is not None:
        digest.update(points.data)
    return GraphRequest(key, n_neighbors, use_rep, points, digest.hexdigest(), chosen)


def earlier_graphs(
    adata: AnnData, expression: Expression, attributes: Attributes, key: str, use_rep: str | None
) -> tuple[GraphRequest, dict[str, sparse.csr_matrix] | None]:
    """The request that `pp.attribute_graphs` left or a default one, and the stored graphs if they answer it."""
    record = adata.uns.get(key, {}) if key == DEFAULT_KEY else slots.result(adata, key, "pp.attribute_graphs")
    chosen, n_neighbors = bool(record.get("chosen", False)), N_NEIGHBORS
    if chosen:
        n_neighbors, earlier = record["params"]["n_neighbors"], record["params"].get("use_rep")
        use_rep = earlier if use_rep is None and earlier in adata.obsm else use_rep
    request = request_graphs(
        adata, expression, attributes, key=key, n_neighbors=n_neighbors, use_rep=use_rep, chosen=chosen
    )
    if not chosen:
        return request, None
    names = NAMES[: len(attributes.keys)]
    if record["fingerprint"] == request.fingerprint and all(
        request.slot(name) in adata.obsp for name in names
    ):
        report.info("Using the graphs from pp.attribute_graphs.")
        return request, {name: sparse.csr_matrix(adata.obsp[request.slot(name)]) for name in names}
    report.warning(
        "Rebuilding the attribute graphs: the cells, expression, labels or arguments have changed."
    )
    return request, None
