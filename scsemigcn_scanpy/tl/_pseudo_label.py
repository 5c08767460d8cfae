"""Pseudo labels by a vote on the enhanced graph."""

import numpy as np
from anndata import AnnData

from .._annotate.vote import vote
from .._data import arguments, report, runtime, slots
from .._data.expression import Kind, Source
from .._data.graphs import SimlrRequest, plan_graph
from .._data.labels import Unlabeled, read_labels
from .._data.space import Origin
from .._graph.enhance import Enhanced


@runtime.clear_memory_errors()
def pseudo_label(
    adata: AnnData,
    label_key: str,
    *,
    k: int = 1,
    unlabeled: Unlabeled = None,
    neighbors_key: str | None = None,
    batch_key: str | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: str | np.ndarray | None = None,
    values: Kind | None = None,
    device: runtime.Device = None,
    rng: runtime.Seed = 0,
    key_added: str = "pseudo_label",
    copy: bool = False,
) -> AnnData | None:
    """Give each cell the label of its most similar labelled cells, by the enhanced similarity.

    The vote is exact while cells times labelled cells is at most 8 million. Above that, labelled cells of one
    type vote in groups, with the sum of their similarities. A stored graph is reused; a missing one is built.

    Parameters
    ----------
    adata
        Cells by genes.
    label_key
        The column of `obs` with the labels. Missing values and placeholders mean unlabelled.
    k
        How many labelled cells vote.
    unlabeled, neighbors_key, batch_key, use_rep, layer, use_raw, mask_var, values, device, rng
        As in `tl.scsemigcn`.
    key_added
        The column to write.
    copy
        Whether to return a copy and leave `adata` as it is.

    Returns
    -------
    None, or the copy.

    `obs["pseudo_label"]`
        The vote. It is missing where the graph leads to no labelled cell.
    `uns["pseudo_label"]`
        `params`.
    """
    slots.check_target(adata, key_added, "pseudo_label", copy=copy)
    slots.refuse_overwriting([key_added], [label_key, batch_key])
    k, run = arguments.count("k", k), runtime.read_run(rng, device)
    labels = read_labels(adata, label_key, unlabeled)
    origin = Origin(Source(layer, use_raw, mask_var, values), use_rep, batch_key)
    plan = plan_graph(adata, origin, neighbors_key, follow=True)
    plan.refuse_key(key_added)
    similarity = plan.similarity(adata, SimlrRequest(), run)
    operator = Enhanced.of(similarity.matrix, plan.enhancement, run.device)
    codes = np.where(plan.cells.empty, labels.codes, vote(operator, labels.codes, k))
    if (codes < 0).any():
        report.warning(
            f"{(codes < 0).sum()} cells are empty or not linked to a labelled cell, and get no label."
        )
    graphs = plan.to_store(adata, similarity, operator, plan.enhancement)

    adata = slots.target(adata, copy=copy)
    for graph in graphs:
        graph.write(adata)
    labels.write(adata, key_added, codes)
    adata.uns[key_added] = {
        "tool": "pseudo_label",
        "params": {"label_key": label_key, "k": k, **plan.params(run)},
    }
    return adata if copy else None
