"""GRASP from start to end: joint training, landmarks, moment matching, and the decoder's refit."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse

from .._graph.landmarks import Landmarks, choose_landmarks
from .._linalg.run import Run
from .covariates import connected_batches, strata, with_role
from .matching import apply_matching, fit_matching
from .model import Embedder, Generator
from .network import Encoder, seeded
from .settings import Settings
from .start import blank_decoder, prepared_decoder
from .train import TrainingCells, refit_decoder, train_jointly

# The typical length of an encoded cell.
INPUT_SIZE = 10.0


@dataclass(frozen=True)
class Fitted:
    embedder: Embedder
    generator: Generator
    losses: list[dict[str, float]]
    decoder_losses: list[dict[str, float]]


def fit(cells: TrainingCells, settings: Settings, run: Run) -> Fitted:
    target, covariates = cells.target, cells.covariates
    scale = INPUT_SIZE / (float(np.linalg.norm(cells.reduced[cells.rows], axis=1).mean()) + 1e-12)
    cells = replace(cells, reduced=cells.reduced * np.float32(scale))
    with seeded(run.seed):
        encoder = Encoder.untrained(cells.reduced.shape[1], covariates, settings).to(run.device)
    decoder = blank_decoder(encoder.widths, cells, settings, run)
    decoder.whitening *= 3 / INPUT_SIZE
    losses, decoder_losses = train_jointly(encoder, decoder, cells, settings, run), []

    chosen = cells.rows[choose_landmarks(strata(covariates)[cells.rows], run)]
    messages = {
        name: _messages(encoder, cells.reduced, graph, chosen, run) for name, graph in cells.graphs.items()
    }
    embedder = Embedder(encoder, 1.0, Landmarks(cells.reduced[chosen], messages, n_neighbors=1), {})
    _, parts, posteriors = embedder.raw(cells.reduced[cells.rows], run)
    if settings.match:
        nesting = strata(covariates, "condition")
        families = {
            each.name: connected_batches(each.codes, nesting) for each in with_role(covariates, "nuisance")
        }
        embedder = replace(embedder, matching=fit_matching(parts, posteriors, cells.identity, families))
        parts = apply_matching(embedder.matching, parts, posteriors)
        decoder = prepared_decoder(parts, cells, settings, run)
        decoder_losses = refit_decoder(decoder, np.hstack(list(parts.values())), target, settings, run)

    centres = {
        each.name: _centres(parts[each.name], each.codes[cells.rows], each.n_levels) for each in covariates
    }
    gene_scale = np.zeros(0, np.float32) if target.scale is None else target.scale
    generator = Generator(decoder, centres, target.genes, gene_scale)
    return Fitted(replace(embedder, scale=scale), generator, losses, decoder_losses)


@torch.no_grad()
def _messages(
    encoder: Encoder, reduced: np.ndarray, graph: sparse.csr_matrix, landmarks: np.ndarray, run: Run
) -> np.ndarray:
    """The mean z_mix of each landmark's neighbours, or its own if it has none."""
    edges = graph[landmarks].astype(bool).astype(np.float32)
    needed = np.union1d(edges.indices, landmarks)
    mix = encoder.mix(run.tensor(reduced[needed])).cpu().numpy()
    degree = np.diff(edges.indptr)[:, None]
    mean = edges[:, needed] @ mix / np.maximum(degree, 1)
    return np.where(degree > 0, mean, mix[np.searchsorted(needed, landmarks)]).astype(np.float32)


def _centres(latent: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The mean of each class, or of all cells for a class that has none."""
    return np.stack(
        [latent[codes == c].mean(0) if (codes == c).any() else latent.mean(0) for c in range(n_classes)]
    )
