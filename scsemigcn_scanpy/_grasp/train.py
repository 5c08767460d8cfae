"""Joint training of all networks, and the decoder's refit on the final latents."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from . import losses
from .network import Decoder, Splitter
from .schedule import Plateau, Progress, minibatches
from .settings import Settings
from .target import Target

SAMPLED_NEIGHBOURS = 4
# A decoder that will be refitted only has to guide the other networks, for which the top genes are enough.
GUIDING_GENES = 500
# Layers that start from nothing learn this many times faster than those that start from PCA.
FRESH = 10
# How much of a cell's deviation from its class the guiding decoder sees; matching shrinks it likewise.
DETAIL = 0.1
TOL1 = 0.02
TOL2 = 2e-4
DECAY = 0.1
LR2 = 5


@dataclass(frozen=True)
class Cells:
    """All reduced cells, with each attribute's codes and graph; `rows` are those that `target` holds."""

    reduced: np.ndarray
    codes: dict[str, np.ndarray]
    graphs: dict[str, sparse.csr_matrix]
    rows: np.ndarray
    target: Target


@dataclass(frozen=True)
class Run:
    settings: Settings
    random: np.random.Generator
    device: torch.device
    progress: Progress

    def tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.device)


def train_jointly(splitter: Splitter, decoder: Decoder, cells: Cells, run: Run) -> list[dict[str, float]]:
    """Minimise the reconstruction, alignment and discriminator losses; returns their means in each epoch."""
    settings = run.settings
    slow: list[Tensor] = []
    fast: list[Tensor] = list(decoder.parameters())
    for name, weights in splitter.named_parameters():
        from_pca = name.startswith(("encoder", "unknown", "attributes.group.gnn"))
        (slow if from_pca else fast).append(weights)
    groups = [{"params": slow}, {"params": fast, "lr": FRESH * settings.learning_rate}]
    optimiser = torch.optim.Adam(groups, settings.learning_rate, fused=True)
    plateau = Plateau(optimiser, TOL1)
    class_weights = {
        name: run.tensor(_class_weights(c[cells.rows], c.max() + 1)) for name, c in cells.codes.items()
    }
    history = []
    for _ in run.progress(range(settings.max_epochs), "GRASP"):
        steps = []
        for batch in minibatches(np.arange(len(cells.rows)), settings.minibatch, run.random):
            terms = _joint_losses(splitter, decoder, cells, batch, class_weights, run)
            optimiser.zero_grad()
            terms["total"].backward()
            optimiser.step()
            steps.append(torch.stack(list(terms.values())).detach())
        history.append(dict(zip(terms, torch.stack(steps).mean(0).tolist(), strict=True)))
        if plateau.reached(history[-1]["total"]):
            break
    return history


def refit_decoder(decoder: Decoder, parts: np.ndarray, target: Target, run: Run) -> list[dict[str, float]]:
    """Train the decoder alone, until its loss on cells set aside stops falling."""
    settings, inputs = run.settings, run.tensor(parts)
    order = run.random.permutation(len(parts))
    aside, used = np.split(order, [max(1, min(len(order) // 16, 500))])
    rate = LR2 * settings.learning_rate
    optimiser = torch.optim.AdamW(decoder.parameters(), rate, weight_decay=DECAY, fused=True)
    plateau = Plateau(optimiser, TOL2)
    history = []
    for _ in run.progress(range(settings.max_epochs), "GRASP's decoder"):
        steps = []
        for batch in minibatches(used, settings.minibatch, run.random):
            loss = _reconstruction(decoder(inputs[batch]), target, batch, run)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            steps.append(loss.detach())
        with torch.no_grad():
            held_out = _reconstruction(decoder(inputs[aside]), target, aside, run).item()
        history.append({"training": torch.stack(steps).mean().item(), "held_out": held_out})
        if plateau.reached(held_out):
            break
    return history


def _joint_losses(
    splitter: Splitter,
    decoder: Decoder,
    cells: Cells,
    batch: np.ndarray,
    class_weights: dict[str, Tensor],
    run: Run,
) -> dict[str, Tensor]:
    settings, rows = run.settings, cells.rows[batch]
    codes = {name: run.tensor(values[rows]) for name, values in cells.codes.items()}
    with torch.no_grad():
        # Neighbours pass no gradient back to the encoder, which makes them nearly free.
        drawn = {name: _draw_neighbours(graph, rows, run.random) for name, graph in cells.graphs.items()}
        others = {name: splitter.encoder(run.tensor(cells.reduced[index])) for name, index in drawn.items()}
    lists = torch.arange(len(rows) * SAMPLED_NEIGHBOURS, device=run.device).view(len(rows), -1)
    parts, scores = splitter(
        splitter.encoder(run.tensor(cells.reduced[rows])), others, dict.fromkeys(others, lists)
    )

    means = {name: losses.class_means(parts[name], scores[name].detach().softmax(1)) for name in codes}
    pull = sum((parts[name] - means[name]).square().mean() for name in codes if name != "group")
    if settings.alignment == "cosine":
        alignment = sum(losses.cosine_overlap(*pair) for pair in combinations(parts.values(), 2))
    else:
        # Samples nested in conditions cannot be independent of them; matching deals with that pair.
        pairs = [pair for other in codes if other != "group" for pair in (("group", other), (other, "group"))]
        alignment = sum(
            losses.kernel_dependence(parts[own], codes[other], codes[own]) for own, other in pairs
        )
    if settings.match:
        parts |= {name: torch.lerp(mean, parts[name], DETAIL) for name, mean in means.items()}
    decoded = decoder(torch.cat(list(parts.values()), 1), GUIDING_GENES if settings.match else None)
    reconstruction = _reconstruction(decoded, cells.target, batch, run)
    classes = {
        f"discriminator_{name}": losses.discriminator(scores[name], codes[name], class_weights[name])
        for name in codes
    }
    total = settings.reconstruction_weight * reconstruction + settings.alignment_weight * alignment
    total = total + settings.pull * pull + sum(classes.values())
    return {
        "total": total,
        "reconstruction": reconstruction,
        "alignment": torch.as_tensor(alignment),
        **classes,
    }


def _reconstruction(decoded: Tensor, target: Target, batch: np.ndarray, run: Run) -> Tensor:
    values = run.tensor(target.values[batch, : decoded.shape[1]])
    if target.shape is None:
        return losses.gaussian(decoded, values)
    return losses.negative_binomial(decoded, values, run.tensor(target.shape[: decoded.shape[1]]))


def _draw_neighbours(graph: sparse.csr_matrix, rows: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A few random neighbours of each cell, in one flat list. A cell with none stands in for them."""
    drawn = np.repeat(rows, SAMPLED_NEIGHBOURS)
    start, stop = graph.indptr[drawn], graph.indptr[drawn + 1]
    linked = stop > start
    drawn[linked] = graph.indices[random.integers(start[linked], stop[linked])]
    return drawn


def _class_weights(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Inverse square roots of the class sizes, scaled to a mean of 1 over the cells."""
    sizes = np.maximum(np.bincount(codes[codes >= 0], minlength=n_classes), 1)
    return (sizes**-0.5 * sizes.sum() / np.sqrt(sizes).sum()).astype(np.float32)
