"""The graphs that GRASP's GNNs read."""

import numpy as np
from anndata import AnnData

from .._embed.space import Kind
from .._io import runtime, slots
from .._io.cache import Cache
from .._io.covariates import read_separable_columns
from .._io.graphs import ATTRIBUTE_GRAPHS
from .._io.grasp_request import GRAPH_ARGUMENTS, N_NEIGHBORS, read_grasp_request
from .._io.labels import Unlabeled
from .._workflows import decompose


@runtime.clear_memory_errors()
def attribute_graphs(
    adata: AnnData,
    batch_key: str,
    group_key: str,
    condition_key: str | None = None,
    *,
    n_neighbors: int = N_NEIGHBORS,
    use_rep: str | None = None,
    unlabeled: Unlabeled = None,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: str | np.ndarray | None = None,
    values: Kind | None = None,
    device: runtime.Device = None,
    rng: runtime.Seed = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Link each cell to similar cells with a different label, in one graph for each attribute.

    `tl.grasp` builds these graphs itself. Call this first to look at them or to change their settings.

    Parameters
    ----------
    adata
        Cells by genes.
    batch_key
        The column of `obs` with each cell's batch.
    group_key
        The column of `obs` with the cell types. Missing ones are predicted by scSemiGCN, and not stored.
    condition_key
        A column of `obs` with a third attribute, such as treatment.
    n_neighbors
        How many neighbours each cell looks for.
    use_rep
        A key of `obsm` to measure similarity in. By default, principal components of the expression.
    unlabeled
        The values that mean "no label", in place of the usual placeholders.
    layer, use_raw, mask_var
        The matrix and the genes to read; by default all of `X`.
    values
        `"counts"`, `"normalised"`, `"log"` or `"scaled"`; by default recognised from the matrix.
    device
        Where to search for neighbours; by default a GPU if there is one.
    rng
        A seed or a generator.
    key_added
        A prefix for the graphs' keys, and their key in `uns`. Pass it to `tl.grasp` as `graphs_key`.
    copy
        Whether to return a copy and leave `adata` as it is.

    Returns
    -------
    None, or the copy. Each graph is a symmetric `csr_matrix` of ones.

    `obsp["cross_batch_connectivities"]`
        Mutual neighbours in different batches. A cell with no counterpart has no edge.
    `obsp["cross_group_connectivities"]`
        Neighbours in different groups.
    `obsp["within_condition_connectivities"]`
        Neighbours in different batches of one condition; only with `condition_key`.
    `uns["attribute_graphs"]`
        The settings, and a fingerprint of the input.
    """
    key = ATTRIBUTE_GRAPHS if key_added is None else key_added
    slots.check_target(adata, key, ATTRIBUTE_GRAPHS, copy=copy)
    columns = read_separable_columns(adata, batch_key, group_key, condition_key, unlabeled)
    cache = Cache(adata, key, ATTRIBUTE_GRAPHS, GRAPH_ARGUMENTS).using(
        n_neighbors=n_neighbors,
        use_rep=use_rep,
        layer=layer,
        use_raw=use_raw,
        mask_var=mask_var,
        values=values,
        rng=rng,
    )
    graphs = decompose.attribute_graphs(read_grasp_request(cache, columns, device))

    adata = slots.target(adata, copy=copy)
    graphs.write(adata)
    return adata if copy else None
