"""Which cells to label next."""

import numpy as np
from anndata import AnnData

from .._annotate.suggest import suggest
from .._data import arguments, runtime, slots
from .._data.expression import Kind, Source
from .._data.graphs import SimlrRequest, plan_graph
from .._data.labels import Unlabeled, read_labels
from .._data.space import Origin
from .._graph.enhance import Enhanced


@runtime.clear_memory_errors()
def suggest_cells(
    adata: AnnData,
    n: int,
    label_key: str | None = None,
    *,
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
    n, run = arguments.count("n", n), runtime.read_run(rng, device)
    origin = Origin(Source(layer, use_raw, mask_var, values), use_rep, batch_key)
    plan = plan_graph(adata, origin, neighbors_key, follow=True)
    plan.refuse_key(key_added)
    codes = np.full(adata.n_obs, -1)
    if label_key is not None:
        codes = read_labels(adata, label_key, unlabeled, min_classes=0).codes
    free = int(((codes < 0) & ~plan.cells.empty).sum())
    if n > free:
        raise ValueError(f"n is {n}, and only {free} cells with expression are unlabelled. Ask for fewer.")
    similarity = plan.similarity(adata, SimlrRequest(), run)
    operator = Enhanced.of(similarity.matrix, plan.enhancement, run.device)
    picked = suggest(similarity.space.points, codes, plan.cells.empty, operator, n, run)
    graphs = plan.to_store(adata, similarity, operator, plan.enhancement)

    adata = slots.target(adata, copy=copy)
    for graph in graphs:
        graph.write(adata)
    adata.obs[key_added] = np.isin(np.arange(adata.n_obs), picked)
    params = slots.params(n=n, label_key=label_key, **plan.params(run))
    adata.uns[key_added] = {
        "tool": "suggested",
        "params": params,
        "cells": np.array(adata.obs_names[picked], dtype=object),
    }
    return adata if copy else None
