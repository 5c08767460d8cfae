"""GRASP: split expression into batch, cell type and the unknown rest."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._embed.space import Kind
from .._grasp.settings import PRESETS, Settings
from .._io import arguments, report, runtime, slots
from .._io.cache import Cache
from .._io.covariates import read_separable_columns
from .._io.expression import Expression
from .._io.graphs import ATTRIBUTE_GRAPHS
from .._io.grasp_request import GRAPH_ARGUMENTS, read_grasp_request
from .._io.inherit import INHERIT, Inherit, refuse_stale_values
from .._io.labels import Unlabeled
from .._io.latents import latent_keys, write_latents
from .._io.selection import positions
from .._workflows.decompose import decompose


@runtime.clear_memory_errors()
def grasp(
    adata: AnnData,
    batch_key: str,
    group_key: str,
    condition_key: str | None = None,
    *,
    preset: Literal["default", "note"] = "default",
    genes: int | Sequence[str] = 2000,
    max_epochs: int = Settings.max_epochs,
    use_rep: str | Inherit | None = INHERIT,
    graphs_key: str = ATTRIBUTE_GRAPHS,
    unlabeled: Unlabeled = None,
    layer: str | Inherit | None = INHERIT,
    use_raw: bool | Inherit = INHERIT,
    mask_var: str | np.ndarray | Inherit | None = INHERIT,
    values: Kind | Inherit | None = INHERIT,
    device: runtime.Device = None,
    rng: runtime.Seed | Inherit = INHERIT,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Split each cell's expression into a batch part, a cell-type part and the unknown rest.

    Labels guide the training, but each latent is computed from expression, so `tl.map_query` can embed
    new cells. Look at `uns["grasp"]["leakage"]` to see whether the split worked.

    An argument whose default is `<inherited>` takes the value that the stored graph was built with. One that
    you pass, None included, always wins, and the graph is then rebuilt if it has to be.

    Parameters
    ----------
    adata
        Cells by genes, in memory, backed or Dask.
    batch_key
        The column of `obs` with each cell's batch.
    group_key
        The column of `obs` with the cell types. Missing ones are predicted by scSemiGCN, and not stored.
    condition_key
        A column of `obs` with a third attribute, such as treatment. Pass it whenever batches are nested in
        conditions, or the condition's effect counts as batch.
    preset
        `"note"` runs the method as first described, which separates much less.
    genes
        The genes that `get.expression` can decode: a number of variable genes, or their names.
        The latents are computed from all genes.
    max_epochs
        A cap for each of the two stages of training, which stop earlier once their loss levels off.
    use_rep
        A key of `obsm` to build the graphs in. By default, principal components of the expression.
    graphs_key
        The `key_added` of `pp.attribute_graphs`. Its graphs are reused unless their input has changed.
    unlabeled
        The values that mean "no label", in place of the usual placeholders.
    layer, use_raw, mask_var
        The matrix and the genes to read; by default all of `X`.
    values
        `"counts"`, `"normalised"`, `"log"` or `"scaled"`; by default recognised from the matrix.
    device
        Where to train; by default a GPU if there is one.
    rng
        A seed or a generator.
    key_added
        Replaces the "z" in the keys of `obsm`, and "grasp" in `uns`.
    copy
        Whether to return a copy and leave `adata` as it is.

    Returns
    -------
    None, or the copy.

    `obsm["z_mix"]`
        The encoded cell, with every effect still in it.
    `obsm["z_batch"]`
        The batch part.
    `obsm["z_group"]`
        The cell type and its subtypes, free of batch. Distances between types are evened out.
    `obsm["z_condition"]`
        The condition part; only with `condition_key`.
    `obsm["z_unknown"]`
        What the attributes do not explain.
    `uns["grasp"]`
        `params`; the tables `losses`, `decoder_losses` and `leakage`; and the fitted `model` as plain arrays.
    `obsp`, `uns["attribute_graphs"]`
        What `pp.attribute_graphs` writes, unless it was there already.
    """
    prefix = "z" if key_added is None else key_added
    slots.check_key_added(prefix)
    key = "grasp" if prefix == "z" else prefix
    arguments.one_of("preset", preset, PRESETS)
    settings = replace(PRESETS[preset], max_epochs=arguments.count("max_epochs", max_epochs))
    if key == graphs_key:
        raise ValueError(f"uns[{key!r}] holds the graphs' record. Pass another key_added.")
    if graphs_key != ATTRIBUTE_GRAPHS:
        slots.result(adata, graphs_key, "pp.attribute_graphs")
    slots.check_target(adata, graphs_key, ATTRIBUTE_GRAPHS, copy=copy)
    given = {
        "use_rep": use_rep,
        "layer": layer,
        "use_raw": use_raw,
        "mask_var": mask_var,
        "values": values,
        "rng": rng,
    }
    cache = Cache.open(adata, graphs_key, ATTRIBUTE_GRAPHS, given, GRAPH_ARGUMENTS)
    columns = read_separable_columns(adata, batch_key, group_key, condition_key, unlabeled)
    request = read_grasp_request(cache, columns, device)
    refuse_stale_values(request.expression, given, cache.record)

    done = decompose(request, _decoded_genes(genes, request.expression), settings)

    params = slots.params(
        **request.params(),
        prefix=prefix,
        preset=preset,
        genes=int(genes) if isinstance(genes, Integral) else np.array(genes, dtype=object),
        max_epochs=max_epochs,
        graphs_key=graphs_key,
    )
    record = {
        "params": params,
        "losses": pd.DataFrame(done.fitted.losses),
        "decoder_losses": pd.DataFrame(
            done.fitted.decoder_losses, columns=["training", "held_out"], dtype=float
        ),
        "leakage": pd.DataFrame(
            done.leakage, list(latent_keys(params).values()), list(columns.keys.values())
        ),
        "model": done.model,
    }
    report.info(f"How well each latent predicts each covariate, from 0 to 1:\n{record['leakage'].round(2)}")

    adata = slots.target(adata, copy=copy)
    done.graphs.write(adata)
    write_latents(adata, key, record, done.latents)
    return adata if copy else None


def _decoded_genes(genes: int | Sequence[str], expression: Expression) -> int | np.ndarray:
    """A number of genes, or the positions of the named ones."""
    if isinstance(genes, Integral) and int(genes) >= 1:
        return int(genes)
    if not pd.api.types.is_list_like(genes) or not len(genes):  # type: ignore[arg-type]
        raise ValueError(f"genes must be a number of at least 1 or a list of names, not {genes!r}.")
    return positions(expression.genes, genes, "are not among the genes that were read")  # type: ignore[arg-type]
