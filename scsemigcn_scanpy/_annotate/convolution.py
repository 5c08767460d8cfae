"""Message passing along the graph, as a torch-geometric layer."""

from typing import Any

import torch
from torch_geometric.nn import SimpleConv

from .._graph import csr
from .._graph.enhance import Operator
from .network import Spread

COLUMNS_AT_ONCE = 64


class Convolution(SimpleConv):
    """Passes messages along the graph. Unlike the vanilla GCN's, it neither normalises nor adds self-loops."""

    def message_and_aggregate(self, adj_t: torch.Tensor, x: tuple[torch.Tensor, Any]) -> torch.Tensor:
        return csr.product(adj_t, x[0])

    def along(self, operator: Operator) -> Spread:
        def spread(x: torch.Tensor) -> torch.Tensor:
            parts = x.split(COLUMNS_AT_ONCE, 1)
            return torch.cat(
                [operator(part.contiguous(), lambda edges, y: self(y, edges)) for part in parts], 1
            )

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
