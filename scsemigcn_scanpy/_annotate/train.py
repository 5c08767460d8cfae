"""Training: contrastive refinement on pseudo labels, then the GCN."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from .._graph.convolution import CellGraph, GraphConvolution
from .._graph.enhance import Operator
from .._linalg.run import Run
from .gcn import GCN, contrastive_loss, cross_entropy
from .settings import Settings

# The typical length of a cell's features as the GCN sees them.
FEATURE_SIZE = 3.0


@dataclass(frozen=True)
class Targets:
    """What the cells are trained towards. The first two are cells by classes, with rows of zeros for none."""

    given: Tensor
    pseudo: Tensor
    # Codes of the labels that choose the epoch and take no part in the loss; -1 for none.
    validation: Tensor


@dataclass
class History:
    refinement_losses: list[float] = field(default_factory=list)
    losses: list[float] = field(default_factory=list)
    validation_accuracy: list[float] = field(default_factory=list)
    # The number of epochs that the kept weights were trained for.
    epoch: int = 0


@torch.enable_grad()
def train(
    x: Tensor, operator: Operator, targets: Targets, settings: Settings, run: Run
) -> tuple[GCN, History]:
    generator, history = torch.Generator().manual_seed(run.seed), History(epoch=settings.epochs)
    gcn = _untrained(x, targets.pseudo.shape[1], settings, generator)
    if gcn.refinement is not None:
        x = gcn.refinement.aggregate(x, operator)
        history.refinement_losses = _refine(gcn.refinement, x, targets.pseudo, settings, generator, run)
        x = gcn.refinement.linear(x).relu().detach()
    gcn.centre = x.mean(0)
    gcn.gain = FEATURE_SIZE / (x - gcn.centre).square().sum(1).mean().sqrt().clamp(min=1e-6)
    x, graph = gcn.hidden.aggregate((x - gcn.centre) * gcn.gain, operator), CellGraph(operator)

    weights = [gcn.hidden.weight, gcn.output.weight]
    weights += [] if settings.published else [gcn.hidden.bias, gcn.output.bias]
    optimiser = torch.optim.Adam(weights, settings.rate, fused=True)
    wanted = _weighted_targets(targets, settings.label_share)
    cells, checked = wanted.sum(1).nonzero().ravel(), targets.validation >= 0
    best, accuracy = [w.detach() for w in weights], history.validation_accuracy
    for done in run.progress(range(settings.epochs), "GCN"):
        history.losses.append(0.0)
        for step, rows in enumerate(_minibatches(cells, settings.minibatch, generator)):
            scores = gcn.output(gcn.hidden.linear(x).relu(), graph)
            scores = scores.relu() if settings.published else scores
            if step == 0 and checked.any():
                accuracy.append(float((scores.argmax(1) == targets.validation)[checked].float().mean()))
                if accuracy[-1] >= max(accuracy):
                    best, history.epoch = [w.detach().clone() for w in weights], done
            history.losses[-1] += _descend(optimiser, cross_entropy(scores[rows], wanted[rows]))
    gcn.requires_grad_(False)
    for weight, value in zip(weights, best, strict=True):
        weight.copy_(value)
    return gcn, history


def _untrained(x: Tensor, n_classes: int, settings: Settings, generator: torch.Generator) -> GCN:
    def uniform(rows: int, columns: int, low: float = -1.0) -> Tensor:
        return torch.empty(rows, columns).uniform_(low, 1, generator=generator) / math.sqrt(rows)

    def layer(name: str, weight: Tensor) -> GraphConvolution:
        return GraphConvolution(name, weight.to(x), x.new_zeros(weight.shape[1]), settings.smoothing)

    refinement, width = None, x.shape[1]
    if settings.refine:
        phi = torch.eye(width)
        # With both signs, the ReLU loses nothing.
        refinement = layer("refinement", phi if settings.published else torch.cat([phi, -phi], 1))
        width = len(refinement.bias)
    # A class whose scores start below zero gets no gradient through the published final ReLU.
    output = layer("output", uniform(settings.hidden, n_classes, 0.0 if settings.published else -1.0))
    hidden = layer("hidden", uniform(width, settings.hidden))
    return GCN(refinement, hidden, output, x.new_zeros(width), x.new_ones(()))


def _refine(
    layer: GraphConvolution,
    x: Tensor,
    pseudo: Tensor,
    settings: Settings,
    generator: torch.Generator,
    run: Run,
) -> list[float]:
    """Fit the weight of Eq. 10. A pseudo label counts as much as it is certain."""
    certainty, labels = pseudo.max(1)
    optimiser = torch.optim.SGD([layer.weight], settings.refine_rate)
    losses = []
    for _ in run.progress(range(settings.refine_epochs), "Refinement"):
        for rows in _minibatches(certainty.nonzero().ravel(), settings.refine_minibatch, generator):
            loss = contrastive_loss(
                layer.linear(x[rows]).relu(), labels[rows], certainty[rows], settings.temperature
            )
            losses.append(_descend(optimiser, loss / len(rows)))
    return losses


def _weighted_targets(targets: Targets, label_share: float) -> Tensor:
    # Cells of rare types count more. A weight for each cell, not each class, leaves the probabilities unbiased.
    pseudo = targets.pseudo * (targets.pseudo @ targets.pseudo.sum(0).clamp(min=1).rsqrt())[:, None]
    return torch.lerp(pseudo / pseudo.sum(), targets.given / targets.given.sum(), label_share)


def _minibatches(cells: Tensor, size: int | None, generator: torch.Generator) -> tuple[Tensor, ...]:
    if size is None:
        return (cells,)
    shuffled = cells[torch.randperm(len(cells), generator=generator)]
    return shuffled.tensor_split(math.ceil(len(cells) / size))


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> float:
    value = float(loss.detach())
    if not np.isfinite(value):
        raise FloatingPointError("The loss is not finite. Check the input for extreme values.")
    loss.backward()
    optimiser.step()
    optimiser.zero_grad()
    return value
