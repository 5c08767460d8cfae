"""How much each gene adds to each type's call."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from .._embed.projection import Projection
from .._linalg import blocks, csr
from .._linalg.blocks import Block


def contributions(sample: Block, codes: np.ndarray, projection: Projection) -> np.ndarray:
    """Types x genes: what a gene's excess in a type adds to the type's log odds, times its specificity.

    The projection is linear in each view of the genes, and so the log odds are a sum over genes.
    """
    # Rare types count more, by the square root of their rarity.
    weights = np.bincount(codes)[codes] ** -0.5
    slopes = LogisticRegression(max_iter=1000).fit(projection(sample), codes, weights / weights.mean()).coef_
    if len(slopes) == 1:
        slopes = np.vstack([-slopes, slopes]) / 2
    contrasts = [group_contrast(view, codes) for view in projection.views(sample)]
    added = sum(
        (loadings @ slopes.T).T * (inside - outside)
        for loadings, (inside, outside) in zip(projection.loadings, contrasts, strict=True)
    )
    inside, outside = contrasts[0]
    specificity = np.maximum(inside - outside, 0) / (np.abs(inside) + np.abs(outside) + 1e-12)
    return added * specificity


def group_contrast(block: Block, codes: np.ndarray) -> np.ndarray:
    """Each gene's mean inside each type, and outside it, as 2 x types x genes."""
    members = csr.membership(codes)
    sums, sizes = blocks.dense(members @ block).astype(float), np.bincount(codes)[:, None]
    return np.stack([sums / sizes, (sums.sum(0) - sums) / (len(codes) - sizes)])
