"""Graphs in `obsp` and `uns`, in the form that scanpy's tools take through `neighbors_key`."""

import hashlib
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._graph import blocks, csr
from .._graph.enhance import Enhanced, EnhanceSettings
from .._graph.simlr import Simlr
from . import report, slots
from .space import Cells, Space

SIMLR, ENHANCED = "simlr", "enhanced"


@dataclass(frozen=True)
class GraphSlots:
    """A graph that is ready to be stored."""

    key: str
    connectivities: sparse.csr_matrix
    record: dict[str, Any]
    points: np.ndarray | None = None

    def with_choices(self, chosen: Mapping[str, Any] | None = None) -> "GraphSlots":
        """Record what the user asked of `pp`, by default this graph's settings. Later steps start from that."""
        own = {name: self.record[name] for name in ("params", "inputs") if name in self.record}
        return replace(
            self, record={**self.record, "chosen": deepcopy(own if chosen is None else dict(chosen))}
        )

    def write(self, adata: AnnData) -> None:
        keys = {f"{name}_key": f"{self.key}_{name}" for name in ("connectivities", "distances")}
        distances = self.connectivities.copy()
        # A distance of zero would be dropped from a sparse matrix, and its edge with it.
        np.maximum(-np.log(distances.data), 1e-6, out=distances.data)
        adata.obsp[keys["connectivities_key"]], adata.obsp[keys["distances_key"]] = (
            self.connectivities,
            distances,
        )
        if self.points is not None:
            adata.obsm[f"X_{self.key}"] = self.points
        adata.uns[self.key] = {**keys, **self.record, "tool": self.record["params"]["method"]}


def simlr_slots(
    key: str,
    cells: Cells,
    space: Space,
    solution: Simlr,
    similarity: sparse.csr_matrix,
    settings: Mapping[str, Any],
) -> GraphSlots:
    # In `params`, scanpy takes `use_rep` for the graph's own coordinates, so the inputs stand apart.
    record: dict[str, Any] = {
        "params": {"method": SIMLR, "metric": "euclidean", "use_rep": f"X_{key}", **settings},
        "inputs": cells.origin.params(),
        "kernel_weights": solution.kernel_weights,
        "objective": solution.objective,
        "projection": dict(space.model),
        "fingerprint": cells.fingerprint,
    }
    record["params"].update(beta=solution.beta, gamma=solution.gamma, rho=solution.rho)
    return GraphSlots(key, similarity, record, space.points)


def enhanced_slots(
    key: str, source: str, use_rep: str, operator: Enhanced, settings: EnhanceSettings
) -> GraphSlots:
    params = {"method": ENHANCED, "metric": "euclidean", "use_rep": use_rep, "neighbors_key": source}
    record = {"params": {**params, **vars(settings)}, "fingerprint": fingerprint(operator)}
    return GraphSlots(key, operator.pruned(settings.n_neighbors), record)


def fingerprint(operator: Enhanced) -> str:
    digest = hashlib.sha256(str(float(operator.alpha)).encode())
    for part in (operator.links.indices, operator.links.data):
        digest.update(part.data)
    return digest.hexdigest()


def own_record(adata: AnnData, key: str, method: str) -> Mapping[str, Any]:
    """The record under this key if this package made it by this method; otherwise an empty one."""
    record = adata.uns.get(key)
    return record if isinstance(record, Mapping) and record.get("tool") == method else {}


def connectivities_key(adata: AnnData, key: str) -> str | None:
    """Where the graph of this `neighbors_key` is in `obsp`, if it is there."""
    record = adata.uns.get(key)
    usual = "connectivities" if key == "neighbors" else f"{key}_connectivities"
    slot = record.get("connectivities_key", usual) if isinstance(record, Mapping) else usual
    return slot if slot in adata.obsp else None


def read_graph(adata: AnnData, key: str) -> sparse.csr_matrix:
    """A checked, symmetric copy of the graph of this `neighbors_key`."""
    if (slot := connectivities_key(adata, key)) is None:
        known = [name for name in adata.uns if connectivities_key(adata, name)]
        raise KeyError(
            f"adata has no graph under {key!r}; it has: {report.examples(known)}. "
            "Run pp.simlr_similarity or scanpy.pp.neighbors first."
        )
    graph = sparse.csr_matrix(adata.obsp[slot], dtype=np.float32, copy=True)
    slots.refuse_non_finite(adata, blocks.row_sums(graph), f"obsp[{slot!r}]")
    if graph.data.min(initial=0) < 0 or not graph.data.any():
        raise ValueError(f"adata.obsp[{slot!r}] must hold similarities: none negative, and some positive.")
    return csr.symmetric(graph)


def coordinates_key(adata: AnnData, key: str) -> str:
    """The `use_rep` that scanpy would take for this graph."""
    record = adata.uns.get(key)
    named = record.get("params", {}).get("use_rep") if isinstance(record, Mapping) else None
    return named or next((name for name in ("X_pca", "pca") if name in adata.obsm), "X")
