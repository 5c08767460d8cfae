"""New cells against a fitted reference."""

import numpy as np
from anndata import AnnData

from .._embed.space import Kind
from .._io import annotation, runtime, slots
from .._io.expression import Source
from .._io.labels import read_batches
from .._io.latents import write_latents
from .._io.model.convert import unpack_labels
from .._io.model.read import read_models
from .._io.query import Query
from .._workflows import map_query as workflow


@runtime.clear_memory_errors()
def map_query(
    query: AnnData,
    reference: AnnData,
    *,
    batch_key: str | None = None,
    align: bool = True,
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

    The query is read in chunks. It is aligned to the reference as a new sample, and its populations are tested
    against the reference's types, so a cell's call can depend on the other cells. One cell alone works too.

    Parameters
    ----------
    query
        Cells by genes, in memory, backed or Dask. Genes are matched by name.
    reference
        An AnnData that `tl.scsemigcn`, `tl.grasp` or both were run on, or its `get.model`.
    batch_key
        A column of `query.obs` with batches, each of which is aligned by itself. By default the query is one.
    align
        Whether to align the query to the reference before it is labelled.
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
    annotated, grasp = read_models(reference, annotation_key, grasp_key)
    key = annotation_key if key_added is None else key_added
    annotation.check_target(query, key, [batch_key, use_rep], copy=copy)
    if query is reference and key_added is None and not copy:
        raise ValueError("The query is the reference, whose results would be replaced. Pass key_added.")
    run, source = runtime.read_run(rng, device), Source(layer, use_raw, None, values)
    batch = np.zeros(query.n_obs, np.int64) if batch_key is None else read_batches(query, batch_key).codes
    labels = unpack_labels(annotated["model"], query.n_obs) if annotated else None

    cells = Query(query, source, gene_symbols, use_rep, batch)
    mapped = workflow.map_query(cells, annotated.get("model"), grasp.get("model"), run, align=align)

    params = slots.params(**source.params(), gene_symbols=gene_symbols, mapped=True)
    query = slots.target(query, copy=copy)
    if mapped.calls is not None and labels is not None:
        own = slots.params(batch_key=batch_key, use_rep=use_rep, align=align, force=force, rng=run.seed)
        doubt = np.full(query.n_obs, np.nan, np.float32)
        annotation.write_calls(
            query, key, {**annotated, "params": params | own}, labels, mapped.calls, doubt, mapped.genes
        )
    if mapped.latents is not None:
        kept = {name: value for name, value in grasp["params"].items() if name not in vars(source)}
        record = {**grasp, "params": kept | params | slots.params(prefix=key_added)}
        write_latents(query, grasp_key if key_added is None else f"{key_added}_grasp", record, mapped.latents)
    return query if copy else None
