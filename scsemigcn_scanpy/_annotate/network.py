"""The refinement layer (Eq. 10), its contrastive loss (Eq. 11) and the two-layer GCN (Eq. 12)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch_geometric.nn import SimpleConv

from .._graph import csr
from .._graph.enhance import Operator

# Multiplies cells x features by the graph.
Spread = Callable[[torch.Tensor], torch.Tensor]

COLUMNS_AT_ONCE = 64


class Convolution(SimpleConv):
    """Passes messages along the graph. Unlike the vanilla GCN's, it neither normalises nor adds self-loops."""

    def message_and_aggregate(self, adj_t: torch.Tensor, x: tuple[torch.Tensor, Any]) -> torch.Tensor:
        return csr.product(adj_t, x[0])

    def along(self, operator: Operator) -> Spread:
        def spread(x: torch.Tensor) -> torch.Tensor:
            parts = x.split(COLUMNS_AT_ONCE, 1)
            return torch.cat([operator(part.contiguous(), lambda edges, y: self(y, edges)) for part in parts], 1)

        return lambda x: _Symmetric.apply(x, spread)


class _Symmetric(torch.autograd.Function):
    """The gradient of a symmetric operator is the operator, so no intermediate product is kept."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, spread: Spread) -> torch.Tensor:
        context.spread = spread
        return spread(x)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, None]:
        return context.spread(gradient), None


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
