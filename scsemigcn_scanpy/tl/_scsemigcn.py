"""scSemiGCN: a label for every cell from a few."""

from dataclasses import replace
from typing import Literal

import numpy as np
from anndata import AnnData

from .._annotate.problem import Problem
from .._annotate.settings import PRESETS
from .._annotate.vote import best_enhancement
from .._data import annotation_slots, arguments, published, runtime, slots
from .._data.expression import Expression, Kind, Source, read_expression
from .._data.graphs import SimlrRequest, plan_graph
from .._data.labels import Unlabeled, read_labels, read_validation
from .._data.space import Origin
from .._graph.enhance import Enhanced, Vanilla


@runtime.clear_memory_errors()
def scsemigcn(
    adata: AnnData,
    label_key: str,
    *,
    batch_key: str | None = None,
    force: bool = False,
    unlabeled: Unlabeled = None,
    preset: Literal["default", "paper"] = "default",
    validation_key: str | None = None,
    enhance: bool = True,
    refine: bool = True,
    alpha: float | None = None,
    n_neighbors: int | None = None,
    neighbors_key: str | None = None,
    use_rep: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: str | np.ndarray | None = None,
    values: Kind | None = None,
    device: runtime.Device = None,
    rng: runtime.Seed = 0,
    key_added: str = "scsemigcn",
    copy: bool = False,
) -> AnnData | None:
    """Label every cell from the few that have a label.

    Runs SIMLR, network enhancement, contrastive refinement and the two-layer GCN. A graph from
    `pp.simlr_similarity` or `pp.network_enhance` is reused with its settings, unless its input has changed.

    Parameters
    ----------
    adata
        Cells by genes, in memory, backed or Dask. Raw counts are best; normalised, logged and scaled values work.
    label_key
        The column of `obs` with the labels. Missing values and placeholders such as "unknown" mean unlabelled.
    batch_key
        A column of `obs` with batches, so that labels made in one carry to the others.
    force
        Whether to label every cell, even in a population that is unlike all labelled cells.
    unlabeled
        The values that mean "no label", in place of the usual placeholders.
    preset
        `"paper"` runs the published settings on all genes. It is slow, and has no calibration and no model.
    validation_key
        A column of `obs` with labels of other cells. They choose the epoch, `alpha` and `n_neighbors`, and are
        not trained on.
    enhance, refine
        Whether to run network enhancement, and contrastive refinement.
    alpha, n_neighbors
        As in `pp.network_enhance`.
    neighbors_key
        A graph of your own to use in place of SIMLR's, such as `"neighbors"`.
    use_rep
        A key of `obsm` to use in place of the expression.
    layer, use_raw, mask_var
        The matrix and the genes to read; by default all of `X`.
    values
        `"counts"`, `"normalised"`, `"log"` or `"scaled"`; by default recognised from the matrix.
    device
        Where to compute; by default a GPU if there is one.
    rng
        A seed or a generator.
    key_added
        Replaces "scsemigcn" in the keys below.
    copy
        Whether to return a copy and leave `adata` as it is.

    Returns
    -------
    None, or the copy.

    `obs["scsemigcn"]`
        The given label, or the call. It is missing for empty cells and for populations unlike any label.
    `obs["scsemigcn_confidence"]`
        The chance that the call is right; 1 for a given label.
    `obs["scsemigcn_novelty"]`
        From 0, among labelled cells, to 1, far from all of them.
    `obs["scsemigcn_doubt"]`
        For labelled cells, the chance that the label is wrong.
    `obsm["scsemigcn_proba"]`
        The probability of each of `uns["scsemigcn"]["classes"]`.
    `obsm["X_scsemigcn"]`
        The GCN's hidden layer.
    `uns["scsemigcn"]`
        `params`, `classes`, the table of `doubtful` labels, the losses, and the fitted `model` as plain arrays.
    `obsp`, `obsm["X_simlr"]`, `uns["simlr"]`, `uns["enhanced"]`
        What `pp.simlr_similarity` and `pp.network_enhance` write, unless it was there already.
    """
    annotation_slots.check_target(
        adata, key_added, [label_key, batch_key, validation_key, use_rep], copy=copy
    )
    arguments.one_of("preset", preset, PRESETS)
    settings, run = replace(PRESETS[preset], refine=bool(refine)), runtime.read_run(rng, device)
    labels = read_labels(adata, label_key, unlabeled)
    validation = None if validation_key is None else read_validation(adata, validation_key, labels, unlabeled)
    plan = plan_graph(
        adata, Origin(Source(layer, use_raw, mask_var, values), use_rep, batch_key), neighbors_key
    )
    plan.refuse_key(key_added)
    fixed = slots.params(alpha=alpha, n_neighbors=n_neighbors)
    enhancement = replace(plan.enhancement, **fixed)
    genes = None
    if settings.published:
        data, source = plan.cells.data, plan.cells.origin.source
        expression = data if isinstance(data, Expression) else read_expression(adata, source)
        genes = published.log_expression(expression, run.device, weight=settings.refine)

    # This imports torch-geometric, which takes seconds.
    from .._annotate.pipeline import annotate

    request = SimlrRequest.of(preset, len(labels.classes) if settings.published else None)
    similarity = plan.similarity(adata, request, run)
    if enhance and validation is not None:
        enhancement = best_enhancement(similarity.matrix, labels.codes, validation, fixed, run.device)
    matrix = similarity.matrix
    operator = Enhanced.of(matrix, enhancement, run.device) if enhance else Vanilla(matrix, run.device)
    problem = Problem(similarity.space.points, labels.codes, plan.cells.empty, genes, validation)
    result = annotate(problem, operator, settings, run)
    graphs = plan.to_store(adata, similarity, operator, enhancement)

    chosen = {"preset": preset, "enhance": enhance, "refine": refine, "force": force, **vars(enhancement)}
    params = slots.params(label_key=label_key, validation_key=validation_key, **chosen, **plan.params(run))
    record = annotation_slots.fitted_record(adata, labels, result, params)
    if not settings.published:
        uncorrected = plan.cells.uncorrected(similarity.space, result.anchor_cells)
        record["model"] = annotation_slots.model_arrays(similarity.space, uncorrected, labels, result)

    adata = slots.target(adata, copy=copy)
    for graph in graphs:
        graph.write(adata)
    annotation_slots.write_calls(adata, key_added, record, labels, result.calls, result.doubt)
    return adata if copy else None
