"""The input of the paper preset: every cell's log expression of every gene."""

import numpy as np
import psutil
import torch

from .._embed.projection import TOTAL
from .._io.expression import Expression
from .._linalg import blocks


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
