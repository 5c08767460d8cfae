"""Two-dimensional layouts of a representation, kept under keys of their own."""

from typing import Literal, TypeAlias

import numpy as np
import scanpy as sc
import torch
from anndata import AnnData
from sklearn.manifold import TSNE

from .._io import report, slots
from .._io.cache import digest
from .._linalg.neighbours import nearest

Method: TypeAlias = Literal["umap", "tsne"]

MAX_CELLS = 10_000
# In `uns`: a digest of what each layout was computed from.
RECORD = "layouts_scsemigcn"


def layout(adata: AnnData, key: str, method: Method, max_cells: int = MAX_CELLS) -> np.ndarray:
    """The layout of `obsm[key]`, computed unless it is there and current."""
    points = slots.representation(adata, key)
    if min(len(points), max_cells) < 5:
        raise ValueError(f"A layout needs at least 5 cells, not {min(len(points), max_cells)}.")
    slot = f"X_layout_{method}_{key}"
    source = f"{min(len(points), max_cells)} cells of {digest(points)}"
    if slot in adata.obsm and adata.uns.get(RECORD, {}).get(slot) == source:
        return np.asarray(adata.obsm[slot])
    report.info(f"Computing obsm[{slot!r}].")
    embed = _umap if method == "umap" else _tsne
    if len(points) <= max_cells:
        xy = embed(points)
    else:
        sample = points[np.random.default_rng(0).choice(len(points), max_cells, replace=False)]
        xy = embed(sample)[nearest(sample, points, 1)[0][:, 0]]
    # Writing to a view would copy its expression.
    if not adata.is_view:
        adata.obsm[slot] = xy
        adata.uns[RECORD] = {**adata.uns.get(RECORD, {}), slot: source}
    return xy


def _umap(points: np.ndarray) -> np.ndarray:
    cells = AnnData(points)
    # An exact search is quick at this size, and has nothing to compile.
    threads = torch.get_num_threads()
    sc.pp.neighbors(cells, n_neighbors=min(15, len(points) - 1), n_pcs=0, transformer="sklearn")
    sc.tl.umap(cells)
    # Starting numba overrides OMP_NUM_THREADS for torch too, which would change the rounding of later runs.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)
    return np.asarray(cells.obsm["X_umap" if "X_umap" in cells.obsm else "umap"])


def _tsne(points: np.ndarray) -> np.ndarray:
    return TSNE(perplexity=min(30, (len(points) - 1) / 3), random_state=0).fit_transform(points)
