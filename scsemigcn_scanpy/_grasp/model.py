"""A fitted GRASP model: embedding cells, decoding latents, and its form as plain arrays."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from .._graph.neighbours import nearest
from .matching import apply_matching
from .moments import Arrays
from .network import Decoder, Splitter, seeded
from .settings import Settings

ATTRIBUTES = ("batch", "group", "condition")
CHUNK = 8192


@dataclass(frozen=True)
class Embedder:
    """From reduced cells to latents. A cell takes over the neighbours of its nearest anchor."""

    settings: Settings
    splitter: Splitter
    # Reduced cells are multiplied by this before they are encoded.
    scale: float
    anchors: np.ndarray
    # For each attribute, the mean z_mix of each anchor's neighbours.
    messages: Arrays
    matching: dict[str, Arrays]

    def __call__(self, reduced: np.ndarray) -> Arrays:
        """`mix`, each attribute's latent, and `unknown`."""
        chunks = []
        for start in range(0, max(1, len(reduced)), CHUNK):
            mix, parts, posteriors = self.raw(reduced[start : start + CHUNK])
            chunks.append(
                {"mix": mix, **(apply_matching(self.matching, parts, posteriors) if self.matching else parts)}
            )
        return {name: np.concatenate([chunk[name] for chunk in chunks]) for name in chunks[0]}

    @torch.no_grad()
    def raw(self, reduced: np.ndarray) -> tuple[np.ndarray, Arrays, Arrays]:
        """z_mix, the parts before matching, and each attribute's posterior."""
        device = self.splitter.encoder.skip.weight.device
        points = reduced * np.float32(self.scale)
        anchor = nearest(self.anchors, points, 1, device)[0]
        others = {name: torch.tensor(values, device=device) for name, values in self.messages.items()}
        mix = self.splitter.encoder(torch.as_tensor(points, device=device))
        parts, scores = self.splitter(mix, others, anchor)
        posteriors = {name: values.softmax(1).cpu().numpy() for name, values in scores.items()}
        return mix.cpu().numpy(), {name: part.cpu().numpy() for name, part in parts.items()}, posteriors

    def to_arrays(self) -> dict[str, Any]:
        return {**vars(self), "settings": asdict(self.settings), "splitter": _weights(self.splitter)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], device: torch.device) -> "Embedder":
        settings, weights = Settings(**arrays["settings"]), arrays["splitter"]
        # A file may return its keys in another order.
        names = [name for name in ATTRIBUTES if name in arrays["messages"]]
        classes = {name: len(weights[f"attributes.{name}.discriminator.bias"]) for name in names}
        with seeded(0):
            splitter = Splitter(arrays["anchors"].shape[1], classes, settings)
        _load(splitter, weights, device)
        matching = dict(arrays["matching"])
        return cls(
            settings, splitter, float(arrays["scale"]), arrays["anchors"], dict(arrays["messages"]), matching
        )


@dataclass(frozen=True)
class Generator:
    """From latents to expression."""

    decoder: Decoder
    # The typical latent of each class of each attribute.
    centres: Arrays
    # The decoded genes, as positions among the input's.
    genes: np.ndarray
    # What each gene's output is multiplied by; empty for counts, which are decoded as shares of a cell.
    scale: np.ndarray

    @torch.no_grad()
    def __call__(self, latents: Arrays) -> np.ndarray:
        parts = np.hstack([latents[name] for name in (*ATTRIBUTES, "unknown") if name in latents])
        output = self.decoder(torch.as_tensor(parts, dtype=torch.float32, device=self.decoder.centre.device))
        return (
            output.cpu().numpy() * self.scale if len(self.scale) else output.softmax(1)[:, 1:].cpu().numpy()
        )

    def to_arrays(self) -> dict[str, Any]:
        return {**vars(self), "decoder": _weights(self.decoder)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], device: torch.device) -> "Generator":
        weights = arrays["decoder"]
        n_hidden, n_dense = weights["hidden.inner.weight"].shape
        n_in, n_genes = len(weights["centre"]), len(weights["genes.bias"])
        with seeded(0):
            decoder = Decoder(n_in, n_in - n_dense, n_genes, n_hidden)
        _load(decoder, weights, device)
        return cls(decoder, dict(arrays["centres"]), arrays["genes"], arrays["scale"])


def _weights(module: nn.Module) -> Arrays:
    return {name: values.cpu().numpy() for name, values in module.state_dict().items()}


def _load(module: nn.Module, weights: Mapping[str, np.ndarray], device: torch.device) -> None:
    module.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
    module.to(device)
