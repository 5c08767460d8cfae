"""Where a decoder starts its training."""

from dataclasses import replace

import numpy as np
import torch
from scipy import linalg

from .._linalg.csr import membership
from .._linalg.run import Run
from .covariates import strata, with_role
from .moments import Arrays, matrix_power
from .network import Decoder, seeded
from .settings import Settings
from .train import TrainingCells

# Directions of a latent with less variance than this are not blown up.
SMALLEST_VARIANCE = 0.05
# A stratum of this many cells counts half as much as a very large one.
HALF_WEIGHT_CELLS = 100
# The penalties on a group's own batch effect, and on what a slope makes of the scatter inside strata.
RIDGE, SCATTER = 0.6, 0.25


def blank_decoder(widths: dict[str, int], cells: TrainingCells, settings: Settings, run: Run) -> Decoder:
    """A decoder that gives every cell the mean expression."""
    nuisances, target = with_role(cells.covariates, "nuisance"), cells.target
    n_linear = sum(widths[each.name] for each in nuisances) if settings.linear_batch else 0
    with seeded(run.seed):
        decoder = Decoder(sum(widths.values()), n_linear, target.values.shape[1], settings.hidden_width)
    decoder.genes.bias.data.copy_(torch.from_numpy(target.baseline()))
    return decoder.to(run.device)


@torch.no_grad()
def prepared_decoder(parts: Arrays, cells: TrainingCells, settings: Settings, run: Run) -> Decoder:
    """A decoder for these final latents, which already knows the batch effects."""
    decoder = blank_decoder({name: part.shape[1] for name, part in parts.items()}, cells, settings, run)
    # The wide gaps between classes and the fine detail inside them must reach it on one scale.
    covariances = {name: np.cov(part.T) for name, part in parts.items()}
    whitening = [matrix_power(c + SMALLEST_VARIANCE * np.eye(len(c)), -0.5) for c in covariances.values()]
    decoder.whitening.copy_(torch.from_numpy(linalg.block_diag(*whitening)))
    decoder.centre.copy_(torch.from_numpy(np.hstack([part.mean(0) for part in parts.values()])))

    first = sum(part.shape[1] for part in list(parts.values())[: list(parts).index(cells.identity)])
    context = _context_axes(parts, cells.identity, cells.reduced[cells.rows], decoder.context.shape[1])
    decoder.context[first : first + len(context), : context.shape[1]] = torch.from_numpy(context)

    features = decoder.linear_features(run.tensor(np.hstack(list(parts.values())))).cpu().numpy()
    effects, offset = batch_effects(features, decoder.n_linear, cells)
    decoder.batch_effects.copy_(torch.from_numpy(effects.T))
    decoder.genes.bias.sub_(run.tensor(offset.astype(np.float32)))
    return decoder


def _context_axes(parts: Arrays, identity: str, reduced: np.ndarray, n_axes: int) -> np.ndarray:
    """The map from z_group to the main axes of the expression that it explains, with total variance 1.

    Types that are alike in expression tend to respond alike, and z_group has evened that likeness out.
    """
    others = [part for name, part in parts.items() if name != identity]
    centred = np.hstack([parts[identity], *others], dtype=float)
    centred -= centred.mean(0)
    covariance, width = centred.T @ centred / len(centred), parts[identity].shape[1]
    damping = SMALLEST_VARIANCE * np.eye(len(covariance))
    slopes = np.linalg.solve(covariance + damping, centred.T @ reduced / len(centred))[:width]
    variances, axes = np.linalg.eigh(slopes.T @ covariance[:width, :width] @ slopes)
    return slopes @ axes[:, -n_axes:] / np.sqrt(variances[-n_axes:].sum() + 1e-12)


def batch_effects(features: np.ndarray, n_shared: int, cells: TrainingCells) -> tuple[np.ndarray, np.ndarray]:
    """Regress the strata's profiles on `features`, given group and condition; also what that adds to the mean.

    Left to gradient descent, fold changes are learned group by group, and miss a group that a batch lacks.
    The first `n_shared` features are the same for all groups, and only the others are shrunk.
    """
    target, covariates = (
        cells.target,
        [replace(each, codes=each.codes[cells.rows]) for each in cells.covariates],
    )
    members = membership(strata(covariates))
    sizes, width = np.diff(members.indptr), features.shape[1]
    others = [members @ membership(each.codes + 1).T for each in covariates if each.role != "nuisance"]
    predictors = np.hstack([members @ features, *(table.toarray() for table in others)]) / sizes[:, None]
    weights = sizes / (sizes + HALF_WEIGHT_CELLS)
    penalty = 1e-4 * np.eye(predictors.shape[1])
    penalty[n_shared:width, n_shared:width] += RIDGE * np.eye(width - n_shared)
    # Cells scatter around their stratum's mean features, and a large coefficient would amplify that.
    scatter = features - members.T @ predictors[:, :width]
    penalty[:width, :width] += SCATTER * weights.sum() * scatter.T @ scatter / len(scatter)
    weighted = predictors.T * weights
    profiles = target.profiles(members)
    profiles = profiles - profiles.mean(0)
    effects = np.linalg.solve(weighted @ predictors + penalty, weighted @ profiles)[:width]
    if target.shape is None:
        return effects, np.zeros(effects.shape[1])
    return effects, np.log(sizes @ np.exp(predictors[:, :width] @ effects) / sizes.sum())
