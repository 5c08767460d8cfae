"""The refinement layer and the two-layer GCN (Eq. 10 and 12), and their losses (Eq. 11 and 13)."""

import torch
from torch import Tensor, nn

from .._graph.convolution import Graph, GraphConvolution


class GCN(nn.Module):
    """`centre` and `gain` bring the refined features to a mean of zero and a fixed size."""

    centre: Tensor
    gain: Tensor

    def __init__(
        self,
        refinement: GraphConvolution | None,
        hidden: GraphConvolution,
        output: GraphConvolution,
        centre: Tensor,
        gain: Tensor,
    ) -> None:
        super().__init__()
        self.refinement, self.hidden, self.output = refinement, hidden, output
        self.register_buffer("centre", centre)
        self.register_buffer("gain", gain)

    def forward(self, x: Tensor, graph: Graph) -> tuple[Tensor, Tensor]:
        """Each cell's hidden layer, and its class scores before the last activation of Eq. 12."""
        if self.refinement is not None:
            x = self.refinement(x, graph).relu_()
        hidden = self.hidden((x - self.centre) * self.gain, graph).relu_()
        return hidden, self.output(hidden, graph)


def contrastive_loss(refined: Tensor, labels: Tensor, weights: Tensor, temperature: float) -> Tensor:
    """Eq. 11, with each cell's term multiplied by its weight."""
    unit = torch.nn.functional.normalize(refined, dim=1)
    similar = unit @ unit.T / temperature
    same = labels[:, None] == labels
    positives = same.clone().fill_diagonal_(False)
    odds = similar.exp()
    terms = torch.log(odds + (odds * ~same).sum(1, keepdim=True)) - similar
    return ((terms * positives).sum(1) / positives.sum(1).clamp(min=1)) @ weights


def cross_entropy(scores: Tensor, wanted: Tensor) -> Tensor:
    """Eq. 13, for labels that may be soft and weighted."""
    # The floor keeps gradients out of the slow denormal range.
    return -(wanted * (scores - scores.detach().amax(1, keepdim=True)).clamp(min=-40).log_softmax(1)).sum()
