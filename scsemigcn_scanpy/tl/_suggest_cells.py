"""Which cells to label next."""

import numpy as np
from anndata import AnnData

from .._annotate.suggest import suggest
from .._embed.space import Kind
from .._io import arguments, runtime, slots
from .._io.graph_request import read_request
from .._io.inherit import INHERIT, Inherit
from .._io.labels import Unlabeled, read_labels
from .._workflows import graphs
from .._workflows.reduce import subjects


@runtime.clear_memory_errors()
def suggest_cells(
    adata: AnnData,
    n: int,
    label_key: str | None = None,
    *,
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
    key_added: str = "suggested",
    copy: bool = False,
) -> AnnData | None:
    """Pick the `n` cells that are most worth labelling next.

    With no labels, the cells cover every population, rare ones too. With some, they go first to populations
    that have none, and then to where the present calls are least sure. A stored graph is reused.

    Parameters
    ----------
    adata
        Cells by genes.
    n
        How many cells to pick. Three for each type that you expect is a good start.
    label_key
        The column of `obs` with the labels so far, which may be none. Labelled cells are never picked.
    unlabeled, neighbors_key, batch_key, use_rep, layer, use_raw, mask_var, values, device, rng
        As in `tl.scsemigcn`.
    key_added
        The column to write.
    copy
        Whether to return a copy and leave `adata` as it is.

    Returns
    -------
    None, or the copy.

    `obs["suggested"]`
        True for the picked cells.
    `uns["suggested"]`
        `params`, and the names of the `cells`, most useful first.
    """
    slots.check_target(adata, key_added, "suggested", copy=copy)
    slots.refuse_overwriting([key_added], [label_key, batch_key])
    n = arguments.count("n", n)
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
    codes = np.full(adata.n_obs, -1)
    if label_key is not None:
        codes = read_labels(adata, label_key, unlabeled, min_classes=0).codes
    free = int(((codes < 0) & ~request.cells.empty).sum())
    if n > free:
        raise ValueError(f"n is {n}, and only {free} cells with expression are unlabelled. Ask for fewer.")

    similarity = graphs.similarity(request, codes)
    operator, entries = graphs.enhanced(request, similarity)
    picked = suggest(
        similarity.reduced.points,
        codes,
        subjects(request.cells, similarity.reduced, request.run),
        operator,
        n,
        request.run,
    )

    adata = slots.target(adata, copy=copy)
    for graph in entries:
        graph.write(adata)
    adata.obs[key_added] = np.isin(np.arange(adata.n_obs), picked)
    params = slots.params(n=n, label_key=label_key, **request.params())
    adata.uns[key_added] = {
        "tool": "suggested",
        "params": params,
        "cells": np.array(adata.obs_names[picked], dtype=object),
    }
    return adata if copy else None
