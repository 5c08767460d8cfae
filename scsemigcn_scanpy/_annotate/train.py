"""Training: contrastive refinement on pseudo labels, then the GCN."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch

from .._graph.run import Run
from .network import Network, Spread, contrastive_loss
from .settings import Settings

# The typical length of a cell's features as the GCN sees them.
FEATURE_SIZE = 3.0


@dataclass(frozen=True)
class Targets:
    """What the cells are trained towards."""

    # Given labels, -1 for none, and how far each is trusted.
    codes: torch.Tensor
    trust: torch.Tensor
    # Pseudo labels as class probabilities; a row of zeros has none.
    pseudo: torch.Tensor
    # Labels that choose the epoch and take no part in the loss.
    validation: torch.Tensor


@dataclass(frozen=True)
class Trained:
    network: Network
    refinement_losses: list[float]
    losses: list[float]
    validation_accuracy: list[float]
    epoch: int


@torch.enable_grad()
def train(x: torch.Tensor, spread: Spread, targets: Targets, settings: Settings, run: Run) -> Trained:
    generator = torch.Generator().manual_seed(run.seed)
    network = _starting_network(x, targets.pseudo.shape[1], settings, generator)
    refinement_losses = []
    if settings.refine:
        mixed = network.mix(x, spread)
        refinement_losses = _refine(network, mixed, targets.pseudo, settings, generator, run)
        x = network.refined(mixed)
    network.centre = x.mean(0)
    network.gain = FEATURE_SIZE / (x - network.centre).square().sum(1).mean(0, keepdim=True).sqrt().clamp(
        min=1e-6
    )
    mixed = network.mix(network.standardised(x), spread)

    weights = [network.w1, network.w2] + ([] if settings.published else [network.b1, network.b2])
    optimiser = torch.optim.Adam([w.requires_grad_() for w in weights], settings.rate, fused=True)
    wanted = _weighted_targets(targets, settings.label_share)
    cells, checked = wanted.sum(1).nonzero().ravel(), targets.validation >= 0
    best, epoch, losses, accuracy = network, settings.epochs, [], []
    for done in run.progress(range(settings.epochs), "GCN"):
        losses.append(0.0)
        for step, rows in enumerate(_minibatches(cells, settings.minibatch, generator)):
            scores = network.scores(network.hidden(mixed @ network.w1), spread)
            scores = scores.relu() if settings.published else scores
            if step == 0 and checked.any():
                accuracy.append(float((scores.argmax(1) == targets.validation)[checked].float().mean()))
                if accuracy[-1] >= max(accuracy):
                    best, epoch = _snapshot(network), done
            losses[-1] += _descend(optimiser, cross_entropy(scores[rows], wanted[rows]))
    return Trained(_snapshot(best), refinement_losses, losses, accuracy, epoch)


def cross_entropy(scores: torch.Tensor, wanted: torch.Tensor) -> torch.Tensor:
    """Eq. 13, for labels that may be soft and weighted."""
    # The floor keeps gradients out of the slow denormal range.
    return -(wanted * (scores - scores.detach().amax(1, keepdim=True)).clamp(min=-40).log_softmax(1)).sum()


def _snapshot(network: Network) -> Network:
    """With copies of the GCN's weights that further training leaves alone."""
    return replace(
        network, **{name: getattr(network, name).detach().clone() for name in ("w1", "w2", "b1", "b2")}
    )


def _starting_network(
    x: torch.Tensor, n_classes: int, settings: Settings, generator: torch.Generator
) -> Network:
    def uniform(rows: int, columns: int, low: float = -1.0) -> torch.Tensor:
        return torch.empty(rows, columns).uniform_(low, 1, generator=generator).to(x.device) / math.sqrt(rows)

    phi = torch.eye(x.shape[1] if settings.refine else 0, device=x.device)
    if not settings.published:
        # With both signs, the ReLU loses nothing.
        phi = torch.cat([phi, -phi], 1)
    width = phi.shape[1] or x.shape[1]
    # A class whose scores start below zero gets no gradient through the published final ReLU.
    w2 = uniform(settings.hidden, n_classes, 0.0 if settings.published else -1.0)
    biases = x.new_zeros(settings.hidden), x.new_zeros(n_classes)
    return Network(
        settings.smoothing,
        phi,
        x.new_zeros(width),
        x.new_ones(1),
        uniform(width, settings.hidden),
        w2,
        *biases,
    )


def _refine(
    network: Network,
    mixed: torch.Tensor,
    pseudo: torch.Tensor,
    settings: Settings,
    generator: torch.Generator,
    run: Run,
) -> list[float]:
    """Fit the weight of Eq. 10. A pseudo label counts as much as it is certain."""
    certainty, labels = pseudo.max(1)
    optimiser = torch.optim.SGD([network.phi.requires_grad_()], settings.refine_rate)
    losses = []
    for _ in run.progress(range(settings.refine_epochs), "Refinement"):
        for rows in _minibatches(certainty.nonzero().ravel(), settings.refine_minibatch, generator):
            loss = contrastive_loss(
                network.refined(mixed[rows]), labels[rows], certainty[rows], settings.temperature
            )
            losses.append(_descend(optimiser, loss / len(rows)))
    network.phi.requires_grad_(False)
    return losses


def _weighted_targets(targets: Targets, label_share: float) -> torch.Tensor:
    given = torch.nn.functional.one_hot(targets.codes.clamp(min=0), targets.pseudo.shape[1])
    given = given * (targets.trust * (targets.codes >= 0))[:, None]
    # Cells of rare types count more. A weight for each cell, not each class, leaves the probabilities unbiased.
    pseudo = targets.pseudo * (targets.pseudo @ targets.pseudo.sum(0).clamp(min=1).rsqrt())[:, None]
    return torch.lerp(pseudo / pseudo.sum(), given / given.sum(), label_share)


def _minibatches(
    cells: torch.Tensor, size: int | None, generator: torch.Generator
) -> tuple[torch.Tensor, ...]:
    if size is None:
        return (cells,)
    shuffled = cells[torch.randperm(len(cells), generator=generator)]
    return shuffled.tensor_split(math.ceil(len(cells) / size))


def _descend(optimiser: torch.optim.Optimizer, loss: torch.Tensor) -> float:
    value = float(loss.detach())
    if not np.isfinite(value):
        raise FloatingPointError("The loss is not finite. Check the input for extreme values.")
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    return value
