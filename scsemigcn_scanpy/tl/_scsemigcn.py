"""scSemiGCN: a label for every cell from a few."""

from dataclasses import replace
from typing import Literal

import numpy as np
from anndata import AnnData

from .._annotate.settings import PRESETS
from .._annotate.supervision import Supervision
from .._embed.space import Kind
from .._io import annotation, arguments, runtime, slots
from .._io.graph_request import read_request
from .._io.inherit import INHERIT, Inherit
from .._io.labels import Unlabeled, read_labels, read_validation
from .._io.model import convert
from .._workflows.annotate import annotate


@runtime.clear_memory_errors()
def scsemigcn(
    adata: AnnData,
    label_key: str,
    *,
    batch_key: str | Inherit | None = INHERIT,
    force: bool = False,
    unlabeled: Unlabeled = None,
    preset: Literal["default", "paper"] = "default",
    validation_key: str | None = None,
    enhance: bool = True,
    refine: bool = True,
    alpha: float | Inherit | None = INHERIT,
    n_neighbors: int | Inherit | None = INHERIT,
    neighbors_key: str | None = None,
    use_rep: str | Inherit | None = INHERIT,
    layer: str | Inherit | None = INHERIT,
    use_raw: bool | Inherit = INHERIT,
    mask_var: str | np.ndarray | Inherit | None = INHERIT,
    values: Kind | Inherit | None = INHERIT,
    device: runtime.Device = None,
    rng: runtime.Seed | Inherit = INHERIT,
    key_added: str = "scsemigcn",
    copy: bool = False,
) -> AnnData | None:
    """Label every cell from the few that have a label.

    Runs SIMLR, network enhancement, contrastive refinement and the two-layer GCN. It reuses a stored graph.

    An argument whose default is `<inherited>` takes the value that the stored graph was built with. One that
    you pass, None included, always wins, and the graph is then rebuilt if it has to be.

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
        The chance that the cell is of no labelled type.
    `obs["scsemigcn_population"]`
        For cells that are likelier than not to be so, their population in `get.unassigned`.
    `obs["scsemigcn_doubt"]`
        For labelled cells, the chance that the label is wrong.
    `obsm["scsemigcn_proba"]`
        The probability of each of `uns["scsemigcn"]["classes"]`, if the cell is of one of them.
    `obsm["X_scsemigcn"]`
        The GCN's hidden layer.
    `uns["scsemigcn"]`
        `params`, `classes`, the table of `doubtful` labels, the losses, and the fitted `model` as plain arrays.
    `obsp`, `obsm["X_simlr"]`, `uns["simlr"]`, `uns["enhanced"]`
        What `pp.simlr_similarity` and `pp.network_enhance` write, unless it was there already.
    """
    annotation.check_target(adata, key_added, [label_key, batch_key, validation_key, use_rep], copy=copy)
    arguments.one_of("preset", preset, PRESETS)
    settings = replace(PRESETS[preset], enhance=bool(enhance), refine=bool(refine))
    labels = read_labels(adata, label_key, unlabeled)
    validation = None if validation_key is None else read_validation(adata, validation_key, labels, unlabeled)
    request = read_request(
        adata,
        neighbors_key,
        device,
        {"alpha": alpha, "n_neighbors": n_neighbors},
        preset=preset,
        n_types=len(labels.classes) if settings.published else None,
        batch_key=batch_key,
        use_rep=use_rep,
        layer=layer,
        use_raw=use_raw,
        mask_var=mask_var,
        values=values,
        rng=rng,
    )
    request.refuse_key(key_added)

    done = annotate(request, Supervision.from_codes(labels.codes), settings, validation)

    chosen = {"preset": preset, "enhance": enhance, "refine": refine, "force": force}
    chosen |= vars(done.enhancement) if enhance else {}
    params = slots.params(label_key=label_key, validation_key=validation_key, **chosen, **request.params())
    record = annotation.fitted_record(adata, labels, done.result, params)
    if not settings.published:
        record["model"] = convert.pack_annotation(done.space, labels, done.result.classifier)

    adata = slots.target(adata, copy=copy)
    for graph in done.graphs:
        graph.write(adata)
    annotation.write_calls(
        adata,
        key_added,
        record,
        labels,
        done.result.calls,
        done.result.doubt,
        getattr(done.space, "genes", None),
    )
    return adata if copy else None
