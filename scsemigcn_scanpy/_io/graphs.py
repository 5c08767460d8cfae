"""Graphs in `obsp` and `uns`, in the form that scanpy's tools take through `neighbors_key`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._linalg import blocks, csr
from . import report, slots
from .cache import Entry

SIMLR, ENHANCED, ATTRIBUTE_GRAPHS = "simlr", "enhanced", "attribute_graphs"


def neighbors_entry(
    key: str, connectivities: sparse.csr_matrix, params: Mapping[str, Any], **record: Any
) -> Entry:
    """In `params`, scanpy takes `use_rep` for the graph's own coordinates."""
    keys = {f"{name}_key": f"{key}_{name}" for name in ("connectivities", "distances")}
    distances = connectivities.copy()
    # A distance of zero would be dropped from a sparse matrix, and its edge with it.
    np.maximum(-np.log(distances.data), 1e-6, out=distances.data)
    record = {**keys, "params": {"metric": "euclidean", **params}, **record}
    return Entry(record, dict(zip(keys.values(), (connectivities, distances), strict=True)))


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
