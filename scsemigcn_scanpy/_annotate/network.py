"""The refinement layer (Eq. 10), its contrastive loss (Eq. 11) and the two-layer GCN (Eq. 12)."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from .._graph.run import Run

# Multiplies cells x features by the graph.
Spread = Callable[[torch.Tensor], torch.Tensor]


@dataclass
class Network:
    """The weights. Each method takes features that were already multiplied by the graph, as that is fixed."""

    smoothing: float
    # Without refinement, `phi` is empty.
    phi: torch.Tensor
    # The mean of the refined features, and what brings them to a fixed size.
    centre: torch.Tensor
    gain: torch.Tensor
    w1: torch.Tensor
    w2: torch.Tensor
    b1: torch.Tensor
    b2: torch.Tensor

    def to_arrays(self) -> dict[str, Any]:
        weights = {name: value.cpu().numpy() for name, value in vars(self).items() if name != "smoothing"}
        return {"smoothing": self.smoothing, "weights": weights}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any], run: Run) -> "Network":
        weights = {name: run.tensor(np.asarray(value)) for name, value in arrays["weights"].items()}
        return cls(float(arrays["smoothing"]), **weights)

    def mix(self, x: torch.Tensor, spread: Spread) -> torch.Tensor:
        return torch.lerp(x, spread(x), self.smoothing)

    def refined(self, mixed: torch.Tensor) -> torch.Tensor:
        """Eq. 10."""
        return torch.relu(mixed @ self.phi)

    def features(self, x: torch.Tensor, spread: Spread) -> torch.Tensor:
        """What the GCN takes in."""
        return self.refined(self.mix(x, spread)) if len(self.phi) else x

    def standardised(self, features: torch.Tensor) -> torch.Tensor:
        return (features - self.centre) * self.gain

    def hidden(self, projected: torch.Tensor) -> torch.Tensor:
        """The first layer of Eq. 12, given the product of the graph, the features and W1."""
        return torch.relu(projected + self.b1)

    def scores(self, hidden: torch.Tensor, spread: Spread) -> torch.Tensor:
        """The second layer of Eq. 12, before its activation."""
        # The product with the graph is the costly one, so it takes the narrower side of W2.
        if self.w2.shape[1] > self.w2.shape[0]:
            return self.mix(hidden, spread) @ self.w2 + self.b2
        return self.mix(hidden @ self.w2, spread) + self.b2

    def __call__(self, x: torch.Tensor, spread: Spread) -> tuple[torch.Tensor, torch.Tensor]:
        """Each cell's hidden layer and class scores."""
        hidden = self.hidden(self.mix(self.standardised(self.features(x, spread)) @ self.w1, spread))
        return hidden, self.scores(hidden, spread)


def contrastive_loss(
    refined: torch.Tensor, labels: torch.Tensor, weights: torch.Tensor, temperature: float
) -> torch.Tensor:
    """Eq. 11, with each cell's term multiplied by its weight."""
    unit = torch.nn.functional.normalize(refined, dim=1)
    similar = unit @ unit.T / temperature
    same = labels[:, None] == labels
    positives = same.clone().fill_diagonal_(False)
    odds = similar.exp()
    terms = torch.log(odds + (odds * ~same).sum(1, keepdim=True)) - similar
    return ((terms * positives).sum(1) / positives.sum(1).clamp(min=1)) @ weights
