"""The graphs that GRASP's GNNs read."""

import numpy as np
from anndata import AnnData

from .._data import runtime, slots
from .._data.expression import Kind, Source, read_expression
from .._data.grasp_attributes import read_attributes
from .._data.grasp_graphs import DEFAULT_KEY, N_NEIGHBORS, request_graphs
from .._data.labels import Unlabeled
from .._data.reduction import reduce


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
    run = runtime.read_run(rng, device)
    source = Source(layer, use_raw, mask_var, values)
    expression = read_expression(adata, source)
    attributes = read_attributes(adata, batch_key, group_key, condition_key, unlabeled)
    key = DEFAULT_KEY if key_added is None else key_added
    request = request_graphs(
        adata, expression, attributes, key=key, n_neighbors=n_neighbors, use_rep=use_rep, chosen=True
    )
    points = reduce(expression, run.seed)[1] if request.points is None else request.points
    graphs = request.build(points, attributes.filled(points, expression.empty, run), run.device)

    adata = slots.target(adata, copy=copy)
    request.write(adata, graphs, {**attributes.params(), **source.params(), "rng": run.seed})
    return adata if copy else None
