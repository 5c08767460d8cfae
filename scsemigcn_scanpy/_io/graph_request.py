"""Which graph a call of the annotation functions works on, and with which arguments. No long work is done here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from anndata import AnnData
from scipy import sparse

from .._graph.enhance import EnhanceSettings
from .._linalg.run import Run
from . import graphs, inherit, runtime, slots
from .cache import Cache, own_record
from .cells import Cells, read_cells
from .expression import Expression
from .graphs import ENHANCED, SIMLR

INPUTS = {**inherit.SOURCE, "use_rep": None, "batch_key": None, "rng": 0}
# `n_types` is the number of labelled types, which the paper preset takes for `n_clusters`.
SIMLR_ARGUMENTS = {**INPUTS, "preset": "default", "n_clusters": None, "n_neighbors": None, "n_types": None}
ENHANCE_ARGUMENTS = {"alpha": None, "n_neighbors": None}


@dataclass(frozen=True)
class GraphRequest:
    cells: Cells
    run: Run
    simlr: Cache
    # None if the enhanced graph is not to be stored.
    enhanced: Cache | None
    # The arguments of enhancement that were passed or inherited.
    enhancement: Mapping[str, Any]
    # The user's own graph, in place of SIMLR's.
    graph: sparse.csr_matrix | None = None

    def params(self) -> dict[str, Any]:
        return slots.params(
            **{name: self.simlr.arguments[name] for name in INPUTS}, neighbors_key=self.simlr.key
        )

    def refuse_key(self, key_added: str) -> None:
        """Refuse a result whose record or column would replace the graph's, or the batches."""
        enhanced_key = None if self.enhanced is None else self.enhanced.key
        slots.refuse_overwriting(
            [key_added], [self.simlr.key, enhanced_key, self.simlr.arguments["batch_key"]]
        )


def read_request(
    adata: AnnData,
    neighbors_key: str | None,
    device: runtime.Device,
    enhancement: Mapping[str, Any],
    **given: Any,
) -> GraphRequest:
    """For a call that uses a stored graph, and builds one only if it has to."""
    key, enhanced_key = _keys(adata, neighbors_key)
    stored = own_record(adata, key, SIMLR)
    graph = graphs.read_graph(adata, key) if key != SIMLR and not stored else None
    if stored and given.get("use_rep") == f"X_{key}":
        # These coordinates come with the graph.
        del given["use_rep"]
    enhanced = (
        None
        if enhanced_key is None
        else Cache.open(adata, enhanced_key, ENHANCED, enhancement, ENHANCE_ARGUMENTS)
    )
    chosen = slots.params(
        **(enhanced.arguments if enhanced else inherit.resolve(adata, enhancement, {}, ENHANCE_ARGUMENTS))
    )
    EnhanceSettings(**chosen)
    simlr = Cache.open(adata, key, SIMLR, given, SIMLR_ARGUMENTS)
    request = read_simlr_request(simlr, device)
    if isinstance(request.cells.data, Expression):
        inherit.refuse_stale_values(request.cells.data, given, stored)
    return GraphRequest(request.cells, request.run, request.simlr, enhanced, chosen, graph)


def read_simlr_request(simlr: Cache, device: runtime.Device) -> GraphRequest:
    slots.refuse_overwriting([f"X_{simlr.key}"], [simlr.arguments["use_rep"]])
    run = runtime.read_run(simlr.arguments["rng"], device)
    return GraphRequest(read_cells(simlr.adata, simlr.arguments), run, simlr.using(rng=run.seed), None, {})


def _keys(adata: AnnData, neighbors_key: str | None) -> tuple[str, str | None]:
    """The key of the similarity, and that of its enhanced graph if it has one or may get one."""
    enhanced_key = ENHANCED if neighbors_key is None or neighbors_key == SIMLR else neighbors_key
    if record := own_record(adata, enhanced_key, ENHANCED):
        source = record["params"]["neighbors_key"]
        if neighbors_key == SIMLR and source != SIMLR:
            return SIMLR, None
        if neighbors_key or graphs.connectivities_key(adata, source):
            return source, enhanced_key
    return neighbors_key or SIMLR, ENHANCED if enhanced_key == ENHANCED != neighbors_key else None
