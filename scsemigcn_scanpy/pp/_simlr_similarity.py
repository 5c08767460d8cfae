"""The SIMLR similarity between cells."""

from typing import Literal

import numpy as np
from anndata import AnnData

from .._embed.space import Kind
from .._io import arguments, runtime, slots
from .._io.cache import Cache
from .._io.graph_request import SIMLR_ARGUMENTS, read_simlr_request
from .._io.graphs import SIMLR
from .._io.labels import Unlabeled, read_labels
from .._workflows.graphs import similarity


@runtime.clear_memory_errors()
def simlr_similarity(
    adata: AnnData,
    n_clusters: int | None = None,
    *,
    n_neighbors: int | None = None,
    preset: Literal["default", "paper"] = "default",
    batch_key: str | None = None,
    label_key: str | None = None,
    unlabeled: Unlabeled = None,
    use_rep: str | None = None,
    layer: str | None = None,
    use_raw: bool = False,
    mask_var: str | np.ndarray | None = None,
    values: Kind | None = None,
    device: runtime.Device = None,
    rng: runtime.Seed = 0,
    key_added: str = "simlr",
    copy: bool = False,
) -> AnnData | None:
    """Learn a similarity between cells from 55 kernels and a low-rank term (SIMLR, Eq. 1-3).

    Each cell may be similar only to its nearest neighbours, so the cost is linear in cells.
    The annotation functions reuse the result, with the choices made here.

    Parameters
    ----------
    adata
        Cells by genes, in memory, backed or Dask.
    n_clusters
        The rank of the low-rank term; by default estimated from the cells.
    n_neighbors
        How many cells a typical cell ends up similar to: 20, or 10 in the paper preset.
        It shrinks to fit small data.
    preset
        `"paper"` sets rho to the square of the number of cells, which leaves the kernel weights uniform. Without
        `batch_key` or `use_rep`, it compares the cells on the log expression of all genes.
    batch_key
        A column of `obs` with batches. Their differences are removed before the similarity is learned.
    label_key, unlabeled
        As in `tl.scsemigcn`. Labels guide the batch correction, and the sample of large data. A later call with
        other labels then rebuilds the graph.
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
        Replaces "simlr" in the keys below.
    copy
        Whether to return a copy and leave `adata` as it is.

    Returns
    -------
    None, or the copy.

    `obsp["simlr_connectivities"]`
        The mean of S and its transpose.
    `obsp["simlr_distances"]`
        Minus its logarithm.
    `obsm["X_simlr"]`
        The reduced cells.
    `uns["simlr"]`
        `params`, `inputs`, the 55 `kernel_weights`, and the `objective` after each round.
    """
    slots.check_target(adata, key_added, "simlr", copy=copy)
    arguments.one_of("preset", preset, ("default", "paper"))
    n_clusters = None if n_clusters is None else arguments.count("n_clusters", n_clusters)
    n_neighbors = None if n_neighbors is None else arguments.count("n_neighbors", n_neighbors)
    if n_clusters is not None and n_clusters > adata.n_obs:
        raise ValueError(f"n_clusters is {n_clusters}, and adata has only {adata.n_obs} cells.")
    codes = None if label_key is None else read_labels(adata, label_key, unlabeled, min_classes=0).codes
    cache = Cache(adata, key_added, SIMLR, SIMLR_ARGUMENTS).using(
        n_clusters=n_clusters,
        n_neighbors=n_neighbors,
        preset=preset,
        batch_key=batch_key,
        use_rep=use_rep,
        layer=layer,
        use_raw=use_raw,
        mask_var=mask_var,
        values=values,
        rng=rng,
    )
    (graph,) = similarity(read_simlr_request(cache, device), codes).entries

    adata = slots.target(adata, copy=copy)
    graph.write(adata)
    return adata if copy else None
