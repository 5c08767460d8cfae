"""The graph convolution of Eq. 10 and 12, among the fitted cells or from landmarks to new ones."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import SimpleConv

from .enhance import Operator
from .landmarks import LandmarkGraph

# Sparse products on a CPU slow down once a row of the features outgrows a cache line, if the cells are many.
COLUMNS_AT_ONCE, VALUES_AT_ONCE = 16, 2**19


@dataclass(frozen=True)
class CellGraph:
    """The graph of the fitted cells."""

    operator: Operator
    # By layer, the product of the graph and the layer's input, where that is known already.
    cached: dict[str, Tensor] = field(default_factory=dict)
    # These cells' messages are kept, by layer.
    landmarks: np.ndarray | None = None
    messages: dict[str, np.ndarray] = field(default_factory=dict)


Graph: TypeAlias = CellGraph | LandmarkGraph


class GraphConvolution(nn.Module):
    """(smoothing A + (1 - smoothing) I) X W + b, for the graph's operator A."""

    def __init__(self, name: str, weight: Tensor, bias: Tensor, smoothing: float) -> None:
        super().__init__()
        self.name, self.smoothing = name, smoothing
        self.weight, self.bias = nn.Parameter(weight), nn.Parameter(bias)
        # The operator is normalised already, and Eq. 7 must not get self-loops.
        self.conv = SimpleConv(aggr="sum")

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        own = x @ self.weight
        return torch.lerp(own, self._messages(x, own, graph), self.smoothing) + self.bias

    def aggregate(self, x: Tensor, operator: Operator) -> Tensor:
        """The part before the weights, which training computes once for an input that is fixed."""
        return torch.lerp(x, self.propagate(x, operator), self.smoothing)

    def linear(self, aggregated: Tensor) -> Tensor:
        return aggregated @ self.weight + self.bias

    def propagate(self, x: Tensor, operator: Operator) -> Tensor:
        """A X, with a round of message passing for each of the operator's sparse factors."""

        def product(columns: Tensor) -> Tensor:
            parts = columns.split(max(COLUMNS_AT_ONCE, VALUES_AT_ONCE // len(columns)), 1)
            return torch.cat(
                [operator(part.contiguous(), lambda edges, y: self.conv(y, edges)) for part in parts], 1
            )

        return _Symmetric.apply(x, product)

    def _messages(self, x: Tensor, own: Tensor, graph: Graph) -> Tensor:
        """A X W."""
        if isinstance(graph, LandmarkGraph):
            return self.conv((graph.sources[self.name], None), graph.adjacency)
        if self.name in graph.cached:
            messages = graph.cached[self.name] @ self.weight
        elif x.shape[1] < own.shape[1]:
            messages = self.propagate(x, graph.operator) @ self.weight
        else:
            messages = self.propagate(own, graph.operator)
        if graph.landmarks is not None:
            graph.messages[self.name] = messages[graph.landmarks].cpu().numpy()
        return messages


class _Symmetric(torch.autograd.Function):
    """The gradient of a symmetric operator is the operator, so no intermediate product is kept."""

    @staticmethod
    def forward(context: Any, x: Tensor, product: Callable[[Tensor], Tensor]) -> Tensor:
        context.product = product
        return product(x.detach())

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return context.product(gradient), None
