"""The input of the paper preset: every cell's log expression of every gene, and a graph from that."""

from dataclasses import replace

import numpy as np
import psutil
import torch
from scipy import sparse

from .._graph import blocks, csr, simlr
from .._graph.enhance import Enhanced, EnhanceSettings
from .._graph.reduce import TOTAL
from .._graph.run import Run
from .expression import Expression


def log_expression(expression: Expression, device: torch.device, *, weight: bool) -> np.ndarray:
    """Dense, or a refusal if working on it would not fit in memory, with or without the `weight` of Eq. 9."""
    n_cells, n_genes = len(expression.totals), len(expression.genes)
    # The weight of Eq. 9 and its gradient, and the copies of the features that training holds at once.
    needed = 4 * (2 * weight * n_genes**2 + 8 * n_cells * n_genes)
    free = torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available
    if needed > free:
        raise ValueError(
            f"preset='paper' needs {needed / 1e9:.1f} GB for {n_cells} cells and {n_genes} genes, and "
            f"{free / 1e9:.1f} GB is free. Use preset='default', or choose fewer genes with mask_var=."
        )
    if expression.kind in ("log", "scaled"):
        return np.vstack(expression.map(blocks.dense))
    return np.vstack(expression.map(lambda block: blocks.dense(blocks.log_normalise(block, TOTAL))))


def with_all_genes(
    similarity: sparse.csr_matrix,
    expression: Expression,
    n_clusters: int,
    settings: simlr.SimlrSettings,
    run: Run,
) -> sparse.csr_matrix:
    """Add the similarity that SIMLR's own program learns from all genes, and end with that program's diffusion.

    Either graph alone fails on some of the paper's data.
    """
    genes = log_expression(expression, run.device, weight=False)
    solution = simlr.solve(genes, n_clusters, replace(settings, published_kernels=True), run)
    both = Enhanced.of(
        similarity + csr.symmetric(solution.matrix()), EnhanceSettings(settings.n_neighbors, 0.8), run.device
    )
    return both.pruned(max(30, settings.n_neighbors))
