"""How much each gene adds to each type's call."""

import numpy as np
import torch
from scipy import sparse

from .._graph import blocks
from .._graph.blocks import Block
from .._graph.reduce import Projection
from .teacher import logistic_regression

RIDGE = 1.0


def contributions(sample: Block, codes: np.ndarray, projection: Projection) -> np.ndarray:
    """Types x genes: what a gene's excess in a type adds to the type's log odds, times its specificity.

    The projection is linear in each view of the genes, and so the log odds are a sum over genes.
    """
    points = torch.from_numpy(projection(sample))
    given = torch.nn.functional.one_hot(torch.from_numpy(codes)).float()
    slopes = logistic_regression(torch.nn.functional.pad(points, (0, 1), value=1.0), given[None], RIDGE)[
        0, :-1
    ]
    contrasts = [group_contrast(view, codes) for view in projection.views(sample)]
    added = sum(
        (loadings @ slopes.numpy()).T * (inside - outside)
        for loadings, (inside, outside) in zip(projection.loadings, contrasts, strict=True)
    )
    inside, outside = contrasts[0]
    specificity = np.maximum(inside - outside, 0) / (np.abs(inside) + np.abs(outside) + 1e-12)
    return added * specificity


def group_contrast(block: Block, codes: np.ndarray) -> np.ndarray:
    """Each gene's mean inside each type, and outside it, as 2 x types x genes."""
    members = sparse.csr_matrix((np.ones(len(codes), np.float32), (codes, np.arange(len(codes)))))
    sums, sizes = blocks.dense(members @ block).astype(float), np.bincount(codes)[:, None]
    return np.stack([sums / sizes, (sums.sum(0) - sums) / (len(codes) - sizes)])
