"""Where a decoder starts its training."""

import numpy as np
import torch
from scipy import linalg

from . import design
from .matching import Arrays, matrix_power
from .network import Decoder, seeded
from .target import Target
from .train import Run

# Directions of a latent with less variance than this are not blown up.
SMALLEST_VARIANCE = 0.05
# A stratum of this many cells counts half as much as a very large one.
HALF_WEIGHT_CELLS = 20
RIDGE = 0.1


def blank_decoder(widths: dict[str, int], target: Target, run: Run) -> Decoder:
    """A decoder that gives every cell the mean expression."""
    n_linear = widths["batch"] if run.settings.linear_batch else 0
    with seeded(int(run.random.integers(2**31))):
        decoder = Decoder(sum(widths.values()), n_linear, target.values.shape[1], run.settings.hidden_width)
    decoder.genes.bias.data.copy_(torch.from_numpy(target.baseline()))
    return decoder.to(run.device)


@torch.no_grad()
def prepared_decoder(parts: Arrays, codes: Arrays, target: Target, run: Run) -> Decoder:
    """A decoder for these final latents, which already knows the batch effects."""
    decoder = blank_decoder({name: part.shape[1] for name, part in parts.items()}, target, run)
    # The wide gaps between classes and the fine detail inside them must reach it on one scale.
    covariances = {name: np.cov(part.T) for name, part in parts.items()}
    whitening = [matrix_power(c + SMALLEST_VARIANCE * np.eye(len(c)), -0.5) for c in covariances.values()]
    decoder.whitening.copy_(torch.from_numpy(linalg.block_diag(*whitening)))
    decoder.centre.copy_(torch.from_numpy(np.hstack([part.mean(0) for part in parts.values()])))

    variances, axes = (x[..., -decoder.context.shape[1] :] for x in np.linalg.eigh(covariances["group"]))
    first = parts["batch"].shape[1]
    # Weighing the axes by their spread restores the likeness of related types, which matching evened out.
    context = axes * np.sqrt(np.abs(variances) / (np.square(variances).sum() + 1e-12))
    decoder.context[first : first + len(axes)] = torch.from_numpy(context)

    features = decoder.linear_features(run.tensor(np.hstack(list(parts.values())))).cpu().numpy()
    effects, offset = batch_effects(features, codes, target)
    decoder.genes.weight[:, -len(effects) :] = torch.from_numpy(effects.T)
    decoder.genes.bias -= run.tensor(offset.astype(np.float32))
    return decoder


def batch_effects(features: np.ndarray, codes: Arrays, target: Target) -> tuple[np.ndarray, np.ndarray]:
    """Regress the strata's profiles on `features`, given group and condition; also what that adds to the mean.

    Left to gradient descent, fold changes are learned group by group, and miss a group that a batch lacks.
    """
    members = design.membership(design.joint(*codes.values()))
    sizes, width = np.diff(members.indptr), features.shape[1]
    others = [members @ design.membership(c + 1).T for name, c in codes.items() if name != "batch"]
    predictors = np.hstack([members @ features, *(table.toarray() for table in others)]) / sizes[:, None]
    weighted = predictors.T * sizes / (sizes + HALF_WEIGHT_CELLS)
    ridge = np.diag(np.where(np.arange(len(weighted)) < width, RIDGE, 1e-6))
    effects = np.linalg.solve(weighted @ predictors + ridge, weighted @ target.profiles(members))[:width]
    if target.shape is None:
        return effects, np.zeros(effects.shape[1])
    return effects, np.log(sizes @ np.exp(predictors[:, :width] @ effects) / sizes.sum())
