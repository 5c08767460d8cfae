"""Reconstruction, alignment and discriminator losses, and the pull towards class means."""

import torch
from torch import Tensor
from torch.nn import functional


def negative_binomial(logits: Tensor, counts: Tensor, shape: Tensor) -> Tensor:
    """Mean negative log likelihood, less the terms that do not depend on the mean.

    The mean is the cell's total times the softmax of `logits`, and the variance is mean + mean² / shape.
    """
    odds = logits.log_softmax(1) + (counts.sum(1, keepdim=True).clamp(min=1e-3).log() - shape.log())
    return ((counts + shape) * functional.softplus(odds) - counts * odds).mean()


def gaussian(means: Tensor, values: Tensor) -> Tensor:
    """Mean negative log likelihood at unit variance, less its constant."""
    return functional.mse_loss(means, values) / 2


def kernel_dependence(latent: Tensor, target: Tensor, within: Tensor) -> Tensor:
    """How much `latent` tells about `target` among cells that share a level of `within` (conditional HSIC).

    Both kernels are centred inside each level. Leaving out a cell's pair with itself removes most of the
    estimate's bias, and the clamp stops what is left from rewarding collapse. Codes of -1 are left out.
    """
    known = (target >= 0) & (within >= 0)
    same = ((within[:, None] == within) & known[:, None] & known).to(latent.dtype)
    pairs = same - same.diag().diag()
    norms = latent.square().sum(1)
    squared = norms[:, None] + norms - 2 * latent @ latent.T
    kernel = torch.exp(-squared / ((squared * pairs).sum() / pairs.sum().clamp(min=1) + 1e-6))
    one_hot = functional.one_hot(target.clamp(min=0)).to(latent.dtype)
    centred = one_hot - same @ one_hot / same.sum(1, keepdim=True).clamp(min=1)
    agreement = centred @ centred.T * pairs
    # Centre over the pairs that count, so that a constant kernel scores zero.
    agreement -= pairs * agreement.sum(1, keepdim=True) / pairs.sum(1, keepdim=True).clamp(min=1)
    return ((kernel * agreement).sum() / pairs.sum().clamp(min=1)).clamp(min=0)


def cosine_overlap(first: Tensor, second: Tensor) -> Tensor:
    """The mean absolute cosine between each cell's two parts."""
    return functional.cosine_similarity(first, second).abs().mean()


def discriminator(scores: Tensor, codes: Tensor, class_weights: Tensor) -> Tensor:
    """Cross entropy of the cells whose code is not -1."""
    total = functional.cross_entropy(scores, codes, class_weights, ignore_index=-1, reduction="sum")
    return total / len(codes)


def pull(latent: Tensor, posterior: Tensor) -> Tensor:
    """The mean squared distance from each cell to the cells of the minibatch that probably share its class."""
    means = posterior.T @ latent / (posterior.sum(0)[:, None] + 1e-6)
    return functional.mse_loss(latent, posterior @ means)
