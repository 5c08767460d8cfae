"""The similarity and the enhanced graph of a request: the user's own, stored ones that still hold, or new ones."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._embed.correction import correct_batches
from .._graph import simlr
from .._graph.enhance import Enhanced, EnhanceSettings
from .._io import graphs
from .._io.cache import Cache, Entry, digest
from .._io.expression import Expression
from .._io.graph_request import GraphRequest
from .._io.model import convert
from .._linalg import csr
from .paper import log_expression
from .reduce import Reduced, is_sampled, reduce

# The default of SIMLR's own program, which the paper used.
PAPER_NEIGHBOURS = 10


@dataclass(frozen=True)
class Similarity:
    # After batch correction.
    reduced: Reduced
    matrix: sparse.csr_matrix
    # What is to be stored; nothing for the user's own graph.
    entries: list[Entry]
    use_rep: str


def similarity(
    request: GraphRequest,
    codes: np.ndarray | None = None,
    reduced: Reduced | None = None,
    genes: np.ndarray | None = None,
) -> Similarity:
    """`codes` are the labels. A call that has none accepts a stored graph whichever labels guided it.

    A caller that has the `reduced` cells or the paper preset's `genes` already passes them.
    """
    cache, cells, run = request.simlr, request.cells, request.run
    codes = None if codes is None or codes.max() < 0 else codes

    def corrected() -> Reduced:
        own = reduced or reduce(cells, run, codes)
        return (
            own
            if cells.batch is None
            else replace(own, points=correct_batches(own.points, cells.batch, run, codes))
        )

    if request.graph is not None:
        return Similarity(corrected(), request.graph, [], graphs.coordinates_key(cache.adata, cache.key))
    settings = (cache.arguments[name] for name in ("preset", "n_clusters", "n_types", "n_neighbors", "rng"))
    labels = digest(codes) if codes is not None and (cells.batch is not None or is_sampled(cells)) else None
    entry = cache.get((cells.fingerprint, *settings), lambda: _solve(request, corrected(), genes), labels)
    stored = Reduced(convert.unpack_space(entry.record["space"]), entry.obsm[f"X_{cache.key}"])
    return Similarity(stored, entry.obsp[f"{cache.key}_connectivities"], [entry], f"X_{cache.key}")


def enhanced(
    request: GraphRequest, graph: Similarity, settings: EnhanceSettings | None = None
) -> tuple[Enhanced, list[Entry]]:
    """The operator of Eq. 7, and everything that is to be stored."""
    settings = settings or EnhanceSettings(**request.enhancement)
    operator = Enhanced.of(graph.matrix, settings, request.run.device)
    if request.enhanced is None:
        return operator, graph.entries
    return operator, [
        *graph.entries,
        enhanced_entry(request.enhanced, operator, settings, request.simlr.key, graph.use_rep),
    ]


def enhanced_entry(
    cache: Cache, operator: Enhanced, settings: EnhanceSettings, source: str, use_rep: str
) -> Entry:
    params = {"method": graphs.ENHANCED, "use_rep": use_rep, "neighbors_key": source, **vars(settings)}
    return cache.get(
        (operator.links.indices, operator.links.data, *params.values()),
        lambda: graphs.neighbors_entry(cache.key, operator.pruned(settings.n_neighbors), params),
    )


def _solve(request: GraphRequest, reduced: Reduced, genes: np.ndarray | None) -> Entry:
    key, asked, cells, run = request.simlr.key, request.simlr.arguments, request.cells, request.run
    paper, points, about = asked["preset"] == "paper", reduced.points, {}
    n_clusters = min(
        int(asked["n_clusters"] or asked["n_types"] or simlr.estimate_clusters(points, run)), len(points)
    )
    n_neighbors = int(
        asked["n_neighbors"] or (PAPER_NEIGHBOURS if paper else simlr.SimlrSettings.n_neighbors)
    )
    if isinstance(cells.data, Expression):
        about["expression"] = cells.data.fingerprint
        if paper and cells.batch is None:
            points = log_expression(cells.data, run.device, weight=False) if genes is None else genes
    solution = simlr.solve(
        points,
        n_clusters,
        simlr.SimlrSettings(n_neighbors, published_rho=paper, published_kernels=paper),
        run,
    )
    params = {"method": graphs.SIMLR, "use_rep": f"X_{key}", "preset": asked["preset"], "rng": run.seed}
    params |= {
        "n_clusters": n_clusters,
        "n_neighbors": n_neighbors,
        "beta": solution.beta,
        "gamma": solution.gamma,
        "rho": solution.rho,
    }
    entry = graphs.neighbors_entry(
        key,
        csr.symmetric(solution.matrix()),
        params,
        kernel_weights=solution.kernel_weights,
        objective=solution.objective,
        space=convert.pack_space(reduced.space),
        **about,
    )
    return replace(entry, obsm={f"X_{key}": reduced.points})
