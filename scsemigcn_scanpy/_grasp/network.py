"""The networks: an encoder, a GNN and a discriminator for each attribute, the rest, and the decoder."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

from .._graph import csr
from .settings import Settings

# The batch effect varies along at most this many axes of the types, with this many terms in all.
MOST_CONTEXT, MOST_PRODUCTS = 12, 64


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Let layers draw their first weights, which they do from torch's global state, and then restore it."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        yield


class Residual(nn.Module):
    """A dense network that starts by passing on its leading inputs, so that training begins from PCA."""

    def __init__(self, n_in: int, n_hidden: int, n_out: int) -> None:
        super().__init__()
        self.skip = nn.Linear(n_in, n_out, bias=False)
        self.inner, self.outer = nn.Linear(n_in, n_hidden), nn.Linear(n_hidden, n_out, bias=False)
        nn.init.eye_(self.skip.weight)
        nn.init.zeros_(self.outer.weight)

    def forward(self, x: Tensor) -> Tensor:
        return self.skip(x) + self.outer(nn.functional.silu(self.inner(x)))


class Attribute(nn.Module):
    """One attribute's GNN and discriminator."""

    def __init__(self, n_in: int, width: int, n_classes: int) -> None:
        super().__init__()
        self.gnn = SAGEConv(n_in, width, aggr="sum")
        self.discriminator = nn.Linear(width, n_classes)
        with torch.no_grad():
            nn.init.eye_(self.gnn.lin_r.weight).mul_(0.8)
            nn.init.eye_(self.gnn.lin_l.weight).mul_(0.2)
            self.discriminator.weight.mul_(0.1)

    def forward(self, own: Tensor, others: Tensor, adjacency: Tensor) -> Tensor:
        return self.gnn((others, own), adjacency)


class Decoder(nn.Module):
    """From the concatenated parts, `z_batch` first, to a log rate or a mean for each gene.

    The first `n_linear` inputs bypass the hidden layer. They enter alone, and times a few `context` axes of
    the other parts, so that similar types can share a batch effect. The output is linear in them: an effect
    that averages to zero over a condition's samples cannot stand in for the condition.
    """

    centre: Tensor
    whitening: Tensor
    context: Tensor

    def __init__(self, n_in: int, n_linear: int, n_genes: int, n_hidden: int) -> None:
        super().__init__()
        self.n_linear = n_linear
        n_context = min(MOST_CONTEXT, MOST_PRODUCTS // max(n_linear, 1))
        self.hidden = Residual(n_in - n_linear, n_hidden, n_hidden)
        self.genes = nn.Linear(n_hidden, n_genes)
        self.batch_effects = nn.Parameter(torch.zeros(n_genes, n_linear * (1 + n_context)))
        self.register_buffer("centre", torch.zeros(n_in))
        self.register_buffer("whitening", torch.eye(n_in))
        self.register_buffer("context", torch.zeros(n_in, n_context))
        nn.init.normal_(self.hidden.outer.weight, std=n_hidden**-0.5)
        nn.init.zeros_(self.genes.weight)

    def forward(self, parts: Tensor, n_genes: int | None = None) -> Tensor:
        """Decode the first `n_genes`, or all."""
        hidden = self.hidden((parts - self.centre) @ self.whitening[:, self.n_linear :])
        free = nn.functional.linear(hidden, self.genes.weight[:n_genes], self.genes.bias[:n_genes])
        return free.addmm(self.linear_features(parts), self.batch_effects[:n_genes].T)

    def linear_features(self, parts: Tensor) -> Tensor:
        parts = parts - self.centre
        batch = parts @ self.whitening[:, : self.n_linear]
        return torch.cat([batch, (batch[:, :, None] * (parts @ self.context)[:, None]).flatten(1)], 1)


class Splitter(nn.Module):
    """Everything before the decoder. `classes` counts the levels of batch, group and perhaps condition."""

    def __init__(self, n_reduced: int, classes: Mapping[str, int], settings: Settings) -> None:
        super().__init__()
        mix = settings.mix_width
        # A cosine needs parts of one width. Otherwise a narrow part leaves little room for anything else.
        narrow = {name: min(max(n, 2), 16) for name, n in classes.items() if name != "group"}
        self.widths = {name: narrow.get(name, settings.part_width) for name in classes}
        if settings.alignment == "cosine":
            self.widths = dict.fromkeys(classes, settings.part_width)
        self.encoder = Residual(n_reduced, mix, mix)
        self.attributes = nn.ModuleDict(
            {name: Attribute(mix, self.widths[name], n) for name, n in classes.items()}
        )
        self.unknown = Residual(mix + sum(self.widths.values()), mix, settings.part_width)
        self.widths["unknown"] = settings.part_width

    def forward(
        self, mix: Tensor, others: Mapping[str, Tensor], neighbours: np.ndarray
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """Split `z_mix` into its parts, and give each attribute's class scores.

        Each GNN combines a cell with the mean of the rows of its `others` that the cell's `neighbours` list.
        """
        weights = np.full(neighbours.shape, 1 / neighbours.shape[1], np.float32)
        adjacency = csr.to_torch(csr.from_neighbours(neighbours, weights, len(others["group"])), mix.device)
        parts = {name: gnn(mix, others[name], adjacency) for name, gnn in self.attributes.items()}
        scores = {name: self.attributes[name].discriminator(part) for name, part in parts.items()}  # type: ignore[operator]
        parts["unknown"] = self.unknown(torch.cat([mix, *parts.values()], 1))
        return parts, scores
