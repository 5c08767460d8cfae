"""The networks: an encoder, a GNN and a discriminator for each covariate, the rest, and the decoder."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch_geometric.nn import SAGEConv

from .covariates import Covariate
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


class Branch(nn.Module):
    """One covariate's GNN and discriminator."""

    def __init__(self, n_in: int, width: int, n_classes: int) -> None:
        super().__init__()
        self.gnn = SAGEConv(n_in, width, aggr="sum")
        self.discriminator = nn.Linear(width, n_classes)
        with torch.no_grad():
            nn.init.eye_(self.gnn.lin_r.weight).mul_(0.8)
            nn.init.eye_(self.gnn.lin_l.weight).mul_(0.2)
            self.discriminator.weight.mul_(0.1)

    def forward(self, own: Tensor, sources: Tensor, adjacency: Tensor) -> tuple[Tensor, Tensor]:
        part = self.gnn((sources, own), adjacency)
        return part, self.discriminator(part)


class Decoder(nn.Module):
    """From the concatenated parts, the nuisances first, to a log rate or a mean for each gene.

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


class Encoder(nn.Module):
    """From reduced cells to `z_mix`, and from that to a part for each covariate and the unknown rest.

    `widths` has the width of each part, in the order of the covariates and then of "unknown".
    """

    def __init__(
        self, n_reduced: int, n_mix: int, widths: Mapping[str, int], n_levels: Mapping[str, int]
    ) -> None:
        super().__init__()
        self.widths = dict(widths)
        self.mix = Residual(n_reduced, n_mix, n_mix)
        self.branches = nn.ModuleDict({name: Branch(n_mix, widths[name], n) for name, n in n_levels.items()})
        self.unknown = Residual(n_mix + sum(widths[name] for name in n_levels), n_mix, widths["unknown"])

    @classmethod
    def untrained(cls, n_reduced: int, covariates: Sequence[Covariate], settings: Settings) -> "Encoder":
        widths = dict.fromkeys([*(each.name for each in covariates), "unknown"], settings.part_width)
        # A cosine needs parts of one width. Otherwise a narrow part leaves little room for anything else.
        if settings.alignment != "cosine":
            widths |= {
                each.name: min(max(each.n_levels, 2), 16) for each in covariates if each.role != "identity"
            }
        return cls(n_reduced, settings.mix_width, widths, {each.name: each.n_levels for each in covariates})

    def forward(
        self, mix: Tensor, sources: Mapping[str, Tensor], adjacency: Tensor
    ) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
        """The parts of `z_mix`, and each covariate's class scores. `adjacency` averages each GNN's `sources`."""
        parts, scores = {}, {}
        for name, branch in self.branches.items():
            parts[name], scores[name] = branch(mix, sources[name], adjacency)
        parts["unknown"] = self.unknown(torch.cat([mix, *parts.values()], 1))
        return parts, scores
