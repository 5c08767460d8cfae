"""Network enhancement of a graph between cells."""

from anndata import AnnData

from .._graph.enhance import Enhanced, EnhanceSettings
from .._io import graphs, runtime, slots
from .._io.cache import Cache, own_record
from .._io.graph_request import read_request
from .._workflows.graphs import enhanced_entry, similarity


@runtime.clear_memory_errors()
def network_enhance(
    adata: AnnData,
    neighbors_key: str = "simlr",
    *,
    alpha: float = EnhanceSettings.alpha,
    n_neighbors: int = EnhanceSettings.n_neighbors,
    device: runtime.Device = None,
    key_added: str = "enhanced",
    copy: bool = False,
) -> AnnData | None:
    """Denoise a graph, so that edges inside communities gain and stray ones fade (Eq. 4-8).

    The enhanced similarity is dense. The annotation functions apply all of it, through sparse products and
    with the settings chosen here. What is stored is a pruned copy, for scanpy's tools and for plots.

    Parameters
    ----------
    adata
        Cells with a graph.
    neighbors_key
        The graph to enhance: that of `pp.simlr_similarity`, or any of scanpy's, such as `"neighbors"`.
        The first is rebuilt if its input has changed.
    alpha
        How far similarity diffuses, from 0 to below 1.
    n_neighbors
        K of Eq. 4: how many of its strongest edges each cell keeps.
    device
        Where to compute; by default a GPU if there is one.
    key_added
        Replaces "enhanced" in the keys below.
    copy
        Whether to return a copy and leave `adata` as it is.

    Returns
    -------
    None, or the copy.

    `obsp["enhanced_connectivities"]`
        Each cell's `n_neighbors` largest similarities, renormalised and made symmetric. They are cut from
        Eq. 7 up to 1,000 cells, and from its leading term above.
    `obsp["enhanced_distances"]`
        Minus their logarithm.
    `uns["enhanced"]`
        `params`.
    """
    slots.check_target(adata, key_added, graphs.ENHANCED, copy=copy)
    slots.refuse_overwriting([key_added], [neighbors_key])
    settings, device = EnhanceSettings(n_neighbors, alpha), runtime.read_device(device)
    if own_record(adata, neighbors_key, graphs.SIMLR):
        source = similarity(read_request(adata, neighbors_key, device, {}))
        matrix, entries = source.matrix, source.entries
    else:
        matrix, entries = graphs.read_graph(adata, neighbors_key), []
    cache, operator = (
        Cache(adata, key_added, graphs.ENHANCED, vars(settings)),
        Enhanced.of(matrix, settings, device),
    )
    enhanced = enhanced_entry(
        cache, operator, settings, neighbors_key, graphs.coordinates_key(adata, neighbors_key)
    )

    adata = slots.target(adata, copy=copy)
    for graph in (*entries, enhanced):
        graph.write(adata)
    return adata if copy else None
