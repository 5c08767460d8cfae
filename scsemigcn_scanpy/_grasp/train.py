"""Joint training of all networks, and the decoder's refit on the final latents."""

from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from .._linalg import csr
from .._linalg.run import Run
from . import losses
from .covariates import Covariate, with_role
from .network import Decoder, Encoder
from .schedule import converged, minibatches, plateau_schedule
from .settings import Settings
from .target import Target

SAMPLED_NEIGHBOURS = 4
# A decoder that will be refitted only has to guide the other networks, for which the top genes are enough.
GUIDING_GENES = 500
# Layers that start from nothing learn this many times faster than those that start from PCA.
FRESH = 10
# The least fall of the loss in an epoch that counts as progress.
JOINT_TOLERANCE, DECODER_TOLERANCE = 0.02, 2e-4
DECODER_RATE, DECODER_DECAY = 5e-3, 0.1
# The batch effects start from a regression. At the full rate they forget what it says about unseen strata.
BATCH_EFFECT_RATE = 5e-4


@dataclass(frozen=True)
class TrainingCells:
    """All reduced cells, with the covariates and the graph of each; `rows` are those that `target` holds."""

    reduced: np.ndarray
    covariates: list[Covariate]
    graphs: dict[str, sparse.csr_matrix]
    rows: np.ndarray
    target: Target

    @property
    def identity(self) -> str:
        return with_role(self.covariates, "identity")[0].name


def train_jointly(
    encoder: Encoder, decoder: Decoder, cells: TrainingCells, settings: Settings, run: Run
) -> list[dict[str, float]]:
    """Minimise the reconstruction, alignment and discriminator losses; returns their means in each epoch."""
    random = run.random()
    slow: list[Tensor] = []
    fast: list[Tensor] = list(decoder.parameters())
    for name, weights in encoder.named_parameters():
        from_pca = name.startswith(("mix", "unknown", f"branches.{cells.identity}.gnn"))
        (slow if from_pca else fast).append(weights)
    groups: list[dict[str, Any]] = [{"params": slow}, {"params": fast, "lr": FRESH * settings.learning_rate}]
    optimiser = torch.optim.Adam(groups, settings.learning_rate, fused=True)
    schedule = plateau_schedule(optimiser, JOINT_TOLERANCE)
    objective = Objective(decoder, cells, settings, run)
    history = []
    for _ in run.progress(range(settings.max_epochs), "GRASP"):
        steps = []
        for batch in minibatches(np.arange(len(cells.rows)), settings.minibatch, random):
            parts, scores = _split(encoder, cells, cells.rows[batch], random, run)
            terms = objective(parts, scores, batch)
            optimiser.zero_grad()
            terms["total"].backward()
            optimiser.step()
            steps.append(torch.stack(list(terms.values())).detach())
        history.append(dict(zip(terms, torch.stack(steps).mean(0).tolist(), strict=True)))
        if converged(schedule, history[-1]["total"]):
            break
    return history


def refit_decoder(
    decoder: Decoder, parts: np.ndarray, target: Target, settings: Settings, run: Run
) -> list[dict[str, float]]:
    """Train the decoder alone, until its loss on cells set aside stops falling."""
    random, inputs = run.random(), run.tensor(parts)
    order = random.permutation(len(parts))
    aside, used = np.split(order, [max(1, min(len(order) // 16, 500))])
    free = [*decoder.hidden.parameters(), *decoder.genes.parameters()]
    groups: list[dict[str, Any]] = [
        {"params": free},
        {"params": [decoder.batch_effects], "lr": BATCH_EFFECT_RATE},
    ]
    optimiser = torch.optim.AdamW(groups, DECODER_RATE, weight_decay=DECODER_DECAY, fused=True)
    schedule = plateau_schedule(optimiser, DECODER_TOLERANCE)
    history = []
    for _ in run.progress(range(settings.max_epochs), "GRASP's decoder"):
        steps = []
        for batch in minibatches(used, settings.minibatch, random):
            loss = _reconstruction(decoder(inputs[batch]), target, batch, run)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            steps.append(loss.detach())
        with torch.no_grad():
            held_out = _reconstruction(decoder(inputs[aside]), target, aside, run).item()
        history.append({"training": torch.stack(steps).mean().item(), "held_out": held_out})
        if converged(schedule, held_out):
            break
    return history


def _split(
    encoder: Encoder, cells: TrainingCells, rows: np.ndarray, random: np.random.Generator, run: Run
) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parts and class scores of these cells, each with a few of its neighbours in each graph."""
    with torch.no_grad():
        # Neighbours pass no gradient back to the encoder, which makes them nearly free.
        drawn = {name: _draw_neighbours(graph, rows, random) for name, graph in cells.graphs.items()}
        others = {name: encoder.mix(run.tensor(cells.reduced[index])) for name, index in drawn.items()}
    lists = np.arange(len(rows) * SAMPLED_NEIGHBOURS).reshape(len(rows), -1)
    adjacency = csr.to_torch(csr.averaging(lists, lists.size), run.device)
    return encoder(encoder.mix(run.tensor(cells.reduced[rows])), others, adjacency)


class Objective:
    """The losses of joint training, and their weighted total."""

    def __init__(self, decoder: Decoder, cells: TrainingCells, settings: Settings, run: Run) -> None:
        self.decoder, self.target, self.settings, self.run = decoder, cells.target, settings, run
        self.codes = {each.name: run.tensor(each.codes[cells.rows]) for each in cells.covariates}
        self.identity = cells.identity
        self.class_weights = {
            each.name: run.tensor(_class_weights(each.codes[cells.rows], each.n_levels))
            for each in cells.covariates
        }

    def __call__(
        self, parts: dict[str, Tensor], scores: dict[str, Tensor], batch: np.ndarray
    ) -> dict[str, Tensor]:
        settings = self.settings
        codes = {name: values[batch] for name, values in self.codes.items()}
        pull = sum(
            losses.pull(parts[name], scores[name].detach().softmax(1))
            for name in codes
            if name != self.identity
        )
        alignment = self._alignment(parts, codes)
        decoded = self.decoder(torch.cat(list(parts.values()), 1), GUIDING_GENES if settings.match else None)
        reconstruction = _reconstruction(decoded, self.target, batch, self.run)
        classes = {
            f"discriminator_{name}": losses.discriminator(scores[name], codes[name], weights)
            for name, weights in self.class_weights.items()
        }
        total = settings.reconstruction_weight * reconstruction + settings.alignment_weight * alignment
        total = total + settings.pull * pull + sum(classes.values())
        return {"total": total, "reconstruction": reconstruction, "alignment": alignment, **classes}

    def _alignment(self, parts: dict[str, Tensor], codes: dict[str, Tensor]) -> Tensor:
        if self.settings.alignment == "cosine":
            terms = [losses.cosine_overlap(*pair) for pair in combinations(parts.values(), 2)]
        else:
            # Samples nested in conditions cannot be independent of them; matching deals with that pair.
            pairs = [
                pair
                for other in codes
                if other != self.identity
                for pair in permutations((self.identity, other))
            ]
            terms = [losses.kernel_dependence(parts[own], codes[other], codes[own]) for own, other in pairs]
        return torch.stack(terms).sum()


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
