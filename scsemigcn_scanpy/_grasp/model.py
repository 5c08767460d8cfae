"""A fitted GRASP model: embedding cells, and decoding latents."""

from dataclasses import dataclass

import numpy as np
import torch

from .._graph.landmarks import LandmarkGraph, Landmarks
from .._linalg.run import Run
from .matching import apply_matching
from .moments import Arrays
from .network import Decoder, Encoder

CHUNK = 8192


@dataclass(frozen=True)
class Embedder:
    """From reduced cells to latents."""

    encoder: Encoder
    # Reduced cells are multiplied by this before they are encoded.
    scale: float
    # Their messages are the mean z_mix of their neighbours, in each covariate's graph.
    landmarks: Landmarks
    matching: dict[str, Arrays]

    def __call__(self, reduced: np.ndarray, run: Run) -> Arrays:
        """`mix`, each covariate's latent, and `unknown`."""
        chunks = []
        for start in range(0, max(1, len(reduced)), CHUNK):
            mix, parts, posteriors = self.raw(reduced[start : start + CHUNK], run)
            chunks.append(
                {"mix": mix, **(apply_matching(self.matching, parts, posteriors) if self.matching else parts)}
            )
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    @torch.no_grad()
    def raw(self, reduced: np.ndarray, run: Run) -> tuple[np.ndarray, Arrays, Arrays]:
        """z_mix, the parts before matching, and each covariate's posterior."""
        points = reduced * np.float32(self.scale)
        graph, mix = LandmarkGraph(self.landmarks, points, run), self.encoder.mix(run.tensor(points))
        parts, scores = self.encoder(mix, graph.sources, graph.adjacency)
        posteriors = {name: values.softmax(1).cpu().numpy() for name, values in scores.items()}
        return mix.cpu().numpy(), {name: part.cpu().numpy() for name, part in parts.items()}, posteriors


@dataclass(frozen=True)
class Generator:
    """From latents to expression."""

    decoder: Decoder
    # The typical latent of each level of each covariate, in the decoder's order.
    centres: Arrays
    # The decoded genes, as positions among the input's.
    genes: np.ndarray
    # What each gene's output is multiplied by; empty for counts, which are decoded as shares of a cell.
    scale: np.ndarray

    @torch.no_grad()
    def __call__(self, latents: Arrays) -> np.ndarray:
        parts = np.hstack([latents[name] for name in (*self.centres, "unknown")])
        output = self.decoder(torch.as_tensor(parts, dtype=torch.float32, device=self.decoder.centre.device))
        return (
            output.cpu().numpy() * self.scale if len(self.scale) else output.softmax(1)[:, 1:].cpu().numpy()
        )
