"""New cells against a fitted reference."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._annotate.network import Network
from .._annotate.query import Anchors, call, into_model_space
from .._data import annotation_slots, runtime, slots
from .._data.expression import Kind, Source, read_expression
from .._data.grasp_slots import write_latents
from .._data.labels import Labels, read_batches
from .._data.model import read_models
from .._data.query import align, refuse_own_scaling, same_space
from .._data.space import rescaled


@runtime.clear_memory_errors()
def map_query(
    query: AnnData,
    reference: AnnData,
    *,
    batch_key: str | None = None,
    force: bool = False,
    gene_symbols: str | None = None,
    annotation_key: str = "scsemigcn",
    grasp_key: str = "grasp",
    use_rep: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    values: Kind | None = None,
    device: runtime.Device = None,
    rng: runtime.Seed = 0,
    key_added: str | None = None,
    copy: bool = False,
) -> AnnData | None:
    """Label and embed new cells with a fitted reference, without training.

    The query is read in chunks. Unless `batch_key` is given, each cell's result depends on that cell alone.

    Parameters
    ----------
    query
        Cells by genes, in memory, backed or Dask. Genes are matched by name.
    reference
        An AnnData that `tl.scsemigcn`, `tl.grasp` or both were run on, or its `get.model`.
    batch_key
        A column of `query.obs` with batches. Each is aligned to the reference before it is labelled.
        Pass it for a new sample or technology, even if the column holds one value.
    force
        Whether to label every cell, even one that is unlike the reference's labelled types.
    gene_symbols
        A column of `query.var` with the names that the reference uses, in any letter case.
    annotation_key, grasp_key
        Where the two results are in `reference.uns`.
    use_rep
        For a reference that was fitted on `use_rep`: the key of `query.obsm` with the cells on the same axes.
    layer, use_raw
        The matrix of the query to read; by default `X`.
    values
        `"counts"`, `"normalised"`, `"log"` or `"scaled"`; by default recognised from the matrix.
    device
        Where to compute; by default a GPU if there is one.
    rng
        A seed or a generator, for the alignment of batches.
    key_added
        Replaces "scsemigcn" and the "z" of the latents. GRASP's record then goes to `uns[key_added + "_grasp"]`.
    copy
        Whether to return a copy and leave `query` as it is.

    Returns
    -------
    None, or the copy. It has the slots of `tl.scsemigcn` and the latents of `tl.grasp`, as far as the
    reference has their models, and no graphs.
    """
    annotation, grasp = read_models(reference, annotation_key, grasp_key)
    key = annotation_key if key_added is None else key_added
    annotation_slots.check_target(query, key, [batch_key, use_rep], copy=copy)
    if query is reference and key_added is None and not copy:
        raise ValueError("The query is the reference, whose results would be replaced. Pass key_added.")
    run, source = runtime.read_run(rng, device), Source(layer, use_raw, None, values)
    batch = None if batch_key is None else read_batches(query, batch_key).codes
    models = [record["model"] for record in (annotation, grasp) if record]
    placed = _place(query, models, source, gene_symbols, use_rep)
    params = slots.params(**source.params(), gene_symbols=gene_symbols, batch_key=batch_key, rng=run.seed)

    if annotation:
        model, (points, empty) = annotation["model"], placed[0]
        anchors = Anchors(**model["anchors"])
        points = into_model_space(points, batch, model["uncorrected"], anchors, run)
        calls = call(points, empty, anchors, Network.from_arrays(model["network"], run), run)
        labels = Labels.from_arrays(model["labels"], np.full(query.n_obs, -1))
        annotation = {**annotation, "params": {**params, "force": force, "mapped": True}}
    if grasp:
        # This imports torch-geometric, which takes seconds.
        from .._data.grasp_model import embed_query

        latents = embed_query(grasp, placed[-1][0], run.device)
        kept = {name: value for name, value in grasp["params"].items() if name not in vars(source)}
        renamed = slots.params(prefix=key_added)
        grasp = {**grasp, "params": {**kept, **source.params(), **renamed, "mapped": True}}

    query = slots.target(query, copy=copy)
    if annotation:
        doubt = np.full(query.n_obs, np.nan, np.float32)
        annotation_slots.write_calls(query, key, annotation, labels, calls, doubt)
    if grasp:
        write_latents(query, grasp_key if key_added is None else f"{key_added}_grasp", grasp, latents)
    return query if copy else None


def _place(
    query: AnnData,
    models: list[Mapping[str, Any]],
    source: Source,
    gene_symbols: str | None,
    use_rep: str | None,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """The query's cells in the first model's space and then in the last's, and which of them are empty."""
    placed = [_from_obsm(query, model, use_rep) for model in models if "use_rep" in model]
    models = [model for model in models if "use_rep" not in model]
    if not models:
        return placed
    expression = read_expression(query, source)
    if source.values is None:
        refuse_own_scaling(expression)
    if gene_symbols is not None:
        var = query.raw.var if source.use_raw else query.var
        expression = replace(expression, genes=pd.Index(slots.column(var, gene_symbols, "var"), dtype=object))
    for model in models[:1] if same_space(models[0], models[-1]) else models:
        placed.append(align(expression, model, any_case=gene_symbols is not None).reduce(expression))
    return placed


def _from_obsm(
    query: AnnData, model: Mapping[str, Any], use_rep: str | None
) -> tuple[np.ndarray, np.ndarray]:
    if use_rep is None:
        raise ValueError(
            f"The reference was fitted on obsm[{model['use_rep']!r}]. Pass use_rep=, the query's cells on those "
            "same axes. An embedding that was fitted to the query alone will not do."
        )
    points = slots.representation(query, use_rep)
    if points.shape[1] != len(model["centre"]):
        raise ValueError(
            f"The reference was fitted on obsm[{model['use_rep']!r}] with {len(model['centre'])} dimensions, and "
            f"the query's has {points.shape[1]}. Put the query in the reference's space."
        )
    return rescaled(points, model), np.zeros(len(points), bool)
