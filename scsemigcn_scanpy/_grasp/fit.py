"""GRASP from start to end: joint training, anchors, moment matching, and the decoder's refit."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import sparse

from .._graph.run import Run
from .._graph.sampling import spread_sample
from . import design
from .matching import apply_matching, fit_matching
from .model import Embedder, Generator
from .network import Splitter, seeded
from .settings import Settings
from .start import blank_decoder, prepared_decoder
from .train import Cells, refit_decoder, train_jointly

TRAINING_CELLS = 20_000
ANCHORS = 4000
# The typical length of an encoded cell.
INPUT_SIZE = 10.0


@dataclass(frozen=True)
class Fitted:
    embedder: Embedder
    generator: Generator
    losses: list[dict[str, float]]
    decoder_losses: list[dict[str, float]]


def fit(cells: Cells, settings: Settings, run: Run) -> Fitted:
    target = cells.target
    scale = INPUT_SIZE / (float(np.linalg.norm(cells.reduced[cells.rows], axis=1).mean()) + 1e-12)
    cells = replace(cells, reduced=cells.reduced * np.float32(scale))
    with seeded(run.seed):
        splitter = Splitter(
            cells.reduced.shape[1], {name: int(c.max()) + 1 for name, c in cells.codes.items()}, settings
        )
    splitter.to(run.device)
    decoder = blank_decoder(splitter.widths, target, settings, run)
    decoder.whitening *= 3 / INPUT_SIZE
    losses, decoder_losses = train_jointly(splitter, decoder, cells, settings, run), []

    strata = design.joint(*cells.codes.values())[cells.rows]
    anchors = cells.rows[spread_sample(strata, ANCHORS, run.random())]
    messages = {
        name: _messages(splitter, cells.reduced, graph, anchors, run) for name, graph in cells.graphs.items()
    }
    embedder = Embedder(settings, splitter, 1.0, cells.reduced[anchors], messages, {})
    _, parts, posteriors = embedder.raw(cells.reduced[cells.rows])
    if settings.match:
        nesting = cells.codes.get("condition", np.zeros(len(cells.reduced), int))
        matching = fit_matching(parts, posteriors, design.families(cells.codes["batch"], nesting))
        embedder = replace(embedder, matching=matching)
        parts = apply_matching(matching, parts, posteriors)
        decoder = prepared_decoder(
            parts,
            cells.reduced[cells.rows],
            {name: c[cells.rows] for name, c in cells.codes.items()},
            target,
            settings,
            run,
        )
        decoder_losses = refit_decoder(decoder, np.hstack(list(parts.values())), target, settings, run)

    centres = {
        name: _centres(parts[name], codes[cells.rows], codes.max() + 1) for name, codes in cells.codes.items()
    }
    gene_scale = np.zeros(0, np.float32) if target.scale is None else target.scale
    generator = Generator(decoder, centres, target.genes, gene_scale)
    return Fitted(replace(embedder, scale=scale), generator, losses, decoder_losses)


@torch.no_grad()
def _messages(
    splitter: Splitter, reduced: np.ndarray, graph: sparse.csr_matrix, anchors: np.ndarray, run: Run
) -> np.ndarray:
    """The mean z_mix of each anchor's neighbours, or its own if it has none."""
    edges = graph[anchors].astype(bool).astype(np.float32)
    needed = np.union1d(edges.indices, anchors)
    mix = splitter.encoder(run.tensor(reduced[needed])).cpu().numpy()
    degree = np.diff(edges.indptr)[:, None]
    mean = edges[:, needed] @ mix / np.maximum(degree, 1)
    return np.where(degree > 0, mean, mix[np.searchsorted(needed, anchors)]).astype(np.float32)


def _centres(latent: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    """The mean of each class, or of all cells for a class that has none."""
    return np.stack(
        [latent[codes == c].mean(0) if (codes == c).any() else latent.mean(0) for c in range(n_classes)]
    )
