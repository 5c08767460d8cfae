"""Pseudo labels by a vote on the enhanced graph."""

import numpy as np
from anndata import AnnData

from .._annotate.vote import vote
from .._embed.space import Kind
from .._io import arguments, report, runtime, slots
from .._io.graph_request import read_request
from .._io.inherit import INHERIT, Inherit
from .._io.labels import Unlabeled, read_labels
from .._workflows import graphs


@runtime.clear_memory_errors()
def pseudo_label(
    adata: AnnData,
    label_key: str,
    *,
    k: int = 1,
    unlabeled: Unlabeled = None,
    neighbors_key: str | None = None,
    batch_key: str | Inherit | None = INHERIT,
    use_rep: str | Inherit | None = INHERIT,
    layer: str | Inherit | None = INHERIT,
    use_raw: bool | Inherit = INHERIT,
    mask_var: str | np.ndarray | Inherit | None = INHERIT,
    values: Kind | Inherit | None = INHERIT,
    device: runtime.Device = None,
    rng: runtime.Seed | Inherit = INHERIT,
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
    k, labels = arguments.count("k", k), read_labels(adata, label_key, unlabeled)
    request = read_request(
        adata,
        neighbors_key,
        device,
        {},
        batch_key=batch_key,
        use_rep=use_rep,
        layer=layer,
        use_raw=use_raw,
        mask_var=mask_var,
        values=values,
        rng=rng,
    )
    request.refuse_key(key_added)

    operator, entries = graphs.enhanced(request, graphs.similarity(request, labels.codes))
    codes = np.where(request.cells.empty, labels.codes, vote(operator, labels.codes, k))
    if (codes < 0).any():
        report.warning(
            f"{(codes < 0).sum()} cells are empty or not linked to a labelled cell, and get no label."
        )

    adata = slots.target(adata, copy=copy)
    for graph in entries:
        graph.write(adata)
    labels.write(adata, key_added, codes)
    adata.uns[key_added] = {
        "tool": "pseudo_label",
        "params": {"label_key": label_key, "k": k, **request.params()},
    }
    return adata if copy else None
