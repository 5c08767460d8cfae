"""GRASP: split expression into batch, cell type and the unknown rest."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data import arguments, report, runtime, slots
from .._data.expression import Expression, Kind, Source, read_expression
from .._data.grasp_attributes import read_attributes
from .._data.grasp_graphs import DEFAULT_KEY, earlier_graphs
from .._data.grasp_slots import latent_keys, positions, write_latents
from .._data.labels import Unlabeled
from .._data.reduction import reduce
from .._grasp.settings import PRESETS, Settings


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
    use_rep: str | None = None,
    graphs_key: str = DEFAULT_KEY,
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
    """Split each cell's expression into a batch part, a cell-type part and the unknown rest.

    Labels guide the training, but each latent is computed from expression, so `tl.map_query` can embed
    new cells. Look at `uns["grasp"]["leakage"]` to see whether the split worked.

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
    run = runtime.read_run(rng, device)
    source = Source(layer, use_raw, mask_var, values)
    expression = read_expression(adata, source)
    decoded = _decoded_genes(genes, expression)
    attributes = read_attributes(adata, batch_key, group_key, condition_key, unlabeled)
    request, stored = earlier_graphs(adata, expression, attributes, graphs_key, use_rep)
    if key == graphs_key:
        raise ValueError(f"uns[{key!r}] holds the graphs' record. Pass another key_added.")

    # These import torch-geometric, which takes seconds.
    from .._data.grasp_model import model_arrays, training_cells
    from .._grasp.fit import fit
    from .._grasp.probe import quick_leakage

    reducer, reduced = reduce(expression, run.seed)
    codes = attributes.filled(reduced, expression.empty, run)
    graphs = stored or request.build(reduced, codes, run.device)
    fitted = fit(training_cells(expression, reduced, codes, graphs, decoded, settings, run), settings, run)
    latents = fitted.embedder(reduced)

    inputs = {**attributes.params(), **source.params(), "rng": run.seed}
    params = slots.params(
        **inputs,
        prefix=prefix,
        preset=preset,
        genes=int(genes) if isinstance(genes, Integral) else np.array(genes, dtype=object),
        max_epochs=max_epochs,
        use_rep=request.use_rep,
        graphs_key=graphs_key,
    )
    names = latent_keys(params)
    scores = quick_leakage([latents[name] for name in names], codes, run.seed)
    record = {
        "params": params,
        "losses": pd.DataFrame(fitted.losses),
        "decoder_losses": pd.DataFrame(fitted.decoder_losses, columns=["training", "held_out"], dtype=float),
        "leakage": pd.DataFrame(scores, index=list(names.values()), columns=list(attributes.keys.values())),
        "model": model_arrays(fitted, reducer, expression, attributes),
    }
    report.info(f"How well each latent predicts each attribute, from 0 to 1:\n{record['leakage'].round(2)}")

    adata = slots.target(adata, copy=copy)
    if stored is None:
        request.write(adata, graphs, inputs)
    write_latents(adata, key, record, latents)
    return adata if copy else None


def _decoded_genes(genes: int | Sequence[str], expression: Expression) -> int | np.ndarray:
    """A number of genes, or the positions of the named ones."""
    if isinstance(genes, Integral) and int(genes) >= 1:
        return int(genes)
    if not pd.api.types.is_list_like(genes) or not len(genes):  # type: ignore[arg-type]
        raise ValueError(f"genes must be a number of at least 1 or a list of names, not {genes!r}.")
    return positions(expression.genes, genes, "are not among the genes that were read")  # type: ignore[arg-type]
