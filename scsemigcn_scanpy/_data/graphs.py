"""The graph that an annotation step works on: the user's own, a stored one that still holds, or a new one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from anndata import AnnData
from scipy import sparse

from .._graph import csr, simlr
from .._graph.enhance import Enhanced, EnhanceSettings
from .._graph.run import Run
from . import graph_slots, published, report, slots
from .expression import Expression
from .graph_slots import ENHANCED, SIMLR, GraphSlots, own_record
from .space import Cells, Origin, Space, read_cells


@dataclass(frozen=True)
class SimlrRequest:
    """The arguments of SIMLR, beyond the cells."""

    n_clusters: int | None = None
    n_neighbors: int = simlr.SimlrSettings.n_neighbors
    preset: str = "default"

    @classmethod
    def of(cls, preset: str, n_clusters: int | None, n_neighbors: int | None = None) -> "SimlrRequest":
        return cls(n_clusters, n_neighbors or (10 if preset == "paper" else cls.n_neighbors), preset)

    def solve(self, key: str, cells: Cells, run: Run) -> GraphSlots:
        space = cells.place(run)
        n_clusters = min(self.n_clusters or simlr.estimate_clusters(space.points, run), len(space.points))
        settings = simlr.SimlrSettings(n_neighbors=self.n_neighbors, published_rho=self.preset == "paper")
        solution = simlr.solve(space.points, n_clusters, settings, run)
        similarity = csr.symmetric(solution.matrix())
        if self.preset == "paper" and isinstance(cells.data, Expression) and cells.batch is None:
            similarity = published.with_all_genes(similarity, cells.data, n_clusters, settings, run)
        params = {
            **vars(self),
            "n_clusters": n_clusters,
            "estimated": self.n_clusters is None,
            "rng": run.seed,
        }
        return graph_slots.simlr_slots(key, cells, space, solution, similarity, params)

    @classmethod
    def recorded(cls, params: Mapping[str, Any]) -> "SimlrRequest":
        n_clusters = None if params["estimated"] else int(params["n_clusters"])
        return cls(n_clusters, int(params["n_neighbors"]), params["preset"])


@dataclass(frozen=True)
class Similarity:
    space: Space
    matrix: sparse.csr_matrix
    # What is to be stored, if the graph is new.
    new: GraphSlots | None = None


@dataclass(frozen=True)
class Plan:
    """Checked input, and which graphs go with it. Making a plan does no long work."""

    cells: Cells
    key: str
    # The record of our SIMLR graph under `key`; empty if there is none yet, None for the user's own graph.
    record: Mapping[str, Any] | None
    own_graph: sparse.csr_matrix | None
    # Where the enhanced graph is kept, or None if it is not to be stored.
    enhanced_key: str | None
    enhancement: EnhanceSettings
    # Whether the settings of a stored graph hold even if an earlier `tl` call, not the user, picked them.
    follow: bool

    def params(self, run: Run) -> dict[str, Any]:
        return {**self.cells.origin.params(), "neighbors_key": self.key, "rng": run.seed}

    def refuse_key(self, key_added: str) -> None:
        """Refuse a result whose record or column would replace the graph's, or the batches."""
        slots.refuse_overwriting([key_added], [self.key, self.enhanced_key, self.cells.origin.batch_key])

    def similarity(self, adata: AnnData, request: SimlrRequest, run: Run) -> Similarity:
        if self.record is None:
            return Similarity(self.cells.place(run), self.own_graph)
        if earlier := _choices(self.record, self.follow).get("params"):
            request, run = SimlrRequest.recorded(earlier), replace(run, seed=int(earlier["rng"]))
        if self.record:
            params = self.record["params"]
            asked = (request, run.seed, self.cells.fingerprint)
            present = graph_slots.connectivities_key(adata, self.key) and f"X_{self.key}" in adata.obsm
            if present and asked == (
                SimlrRequest.recorded(params),
                params["rng"],
                self.record["fingerprint"],
            ):
                report.info(f"Using the graph under {self.key!r}.")
                space = Space(slots.representation(adata, f"X_{self.key}"), self.record["projection"])
                return Similarity(space, graph_slots.read_graph(adata, self.key))
            report.warning(
                f"Rebuilding the graph {self.key!r}: the cells, expression or arguments have changed."
            )
        new = request.solve(self.key, self.cells, run).with_choices(self.record.get("chosen", {}))
        return Similarity(Space(new.points, new.record["projection"]), new.connectivities, new)  # type: ignore[arg-type]

    def to_store(
        self, adata: AnnData, similarity: Similarity, operator: object, settings: EnhanceSettings
    ) -> list[GraphSlots]:
        """The graphs that are missing from `adata`, or out of date in it."""
        new = [] if similarity.new is None else [similarity.new]
        if self.enhanced_key is None or not isinstance(operator, Enhanced):
            return new
        record = own_record(adata, self.enhanced_key, ENHANCED)
        present = graph_slots.connectivities_key(adata, self.enhanced_key)
        if present and record.get("fingerprint") == graph_slots.fingerprint(operator):
            return new
        chosen = record.get("chosen", {})
        if chosen:
            report.warning(
                f"Rebuilding the graph {self.enhanced_key!r}: its input or arguments have changed."
            )
        use_rep = graph_slots.coordinates_key(adata, self.key) if self.record is None else f"X_{self.key}"
        made = graph_slots.enhanced_slots(self.enhanced_key, self.key, use_rep, operator, settings)
        return [*new, made.with_choices(chosen)]


def plan_graph(adata: AnnData, origin: Origin, neighbors_key: str | None, *, follow: bool = False) -> Plan:
    key, enhanced_key, enhancement = _keys(adata, neighbors_key, follow)
    record = own_record(adata, key, SIMLR)
    if not record and key != SIMLR:
        graph = graph_slots.read_graph(adata, key)
        return Plan(read_cells(adata, origin), key, None, graph, enhanced_key, enhancement, follow)
    if record and origin.use_rep == f"X_{key}":
        # These coordinates come with the graph.
        origin, follow = replace(origin, use_rep=None), True
    slots.refuse_overwriting([f"X_{key}"], [origin.use_rep])
    origin = origin.completed(_choices(record, follow).get("inputs", {}), adata)
    return Plan(read_cells(adata, origin), key, record, None, enhanced_key, enhancement, follow)


def _choices(record: Mapping[str, Any], follow: bool) -> Mapping[str, Any]:
    """The `params` and `inputs` to start from: those of the stored graph, or those that `pp` was given."""
    return record if follow else record.get("chosen", {})


def _keys(adata: AnnData, neighbors_key: str | None, follow: bool) -> tuple[str, str | None, EnhanceSettings]:
    """The keys of the similarity and of its enhanced graph, and the settings of that."""
    enhanced_key = ENHANCED if neighbors_key in (None, SIMLR) else str(neighbors_key)
    record = own_record(adata, enhanced_key, ENHANCED)
    earlier = _choices(record, follow) or (record if neighbors_key == enhanced_key else {})
    if params := earlier.get("params"):
        source = params["neighbors_key"]
        if neighbors_key == SIMLR and source != SIMLR:
            return SIMLR, None, EnhanceSettings()
        if source == SIMLR or neighbors_key or graph_slots.connectivities_key(adata, source):
            return source, enhanced_key, EnhanceSettings(int(params["n_neighbors"]), float(params["alpha"]))
    return neighbors_key or SIMLR, ENHANCED if neighbors_key in (None, SIMLR) else None, EnhanceSettings()
