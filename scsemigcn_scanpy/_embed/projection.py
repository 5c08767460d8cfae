"""From expression to reduced cells: several views of the genes, each denoised by PCA, then joined."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from scipy import sparse

from .._linalg import blocks, csr
from .._linalg.blocks import Block

TOTAL = 1e4
VARIABLE_GENES = 2000
POWER_ITERATIONS = 4


@dataclass(frozen=True)
class Projection:
    """A linear map from each of `transforms(block)` to the reduced space."""

    loadings: np.ndarray  # transforms x genes x dimensions
    means: np.ndarray  # transforms x genes
    # What each cell is divided by; 0 for its own total.
    depth: float = 0.0
    # The part of a typical cell's counts that falls on these genes.
    share: float = 1.0

    def __call__(self, block: Block) -> np.ndarray:
        views = self.views(block)
        offset = self.means.ravel() @ self.loadings.reshape(self.means.size, -1)
        parts = (blocks.product(v, w) for v, w in zip(views, self.loadings, strict=True))
        return unit_length(np.asarray(sum(parts)) - offset)

    def views(self, block: Block) -> list[Block]:
        return transforms(block, scaled=len(self.means) == 1, depth=self.depth, share=self.share)

    def signal(self) -> np.ndarray:
        """Roughly how much of the reduced cells' variance comes from each gene."""
        spread = np.abs(self.means) if len(self.means) > 1 else np.ones_like(self.means)
        return (spread * np.square(self.loadings).sum(2))[0] + 1e-30

    def restricted(self, genes: np.ndarray) -> "Projection":
        """For cells measured on these genes only. The others count as average, not as silent."""
        weight = np.square(self.means[1]) if len(self.means) > 1 else np.ones(self.means.shape[1])
        share = float(weight[genes].sum() / weight.sum())
        return replace(self, loadings=self.loadings[:, genes], means=self.means[:, genes], share=share)


def transforms(block: Block, *, scaled: bool, depth: float, share: float = 1.0) -> list[Block]:
    """Log, square root and detection of depth-normalised counts. Scaled values are taken as they are."""
    if scaled:
        return [block]
    sums = np.full(block.shape[0], depth) if depth else blocks.row_sums(block) / share
    parts = blocks.scale_rows(block, 1 / np.where(sums > 0, sums, 1))
    found = blocks.apply(block, np.sign)
    return [
        blocks.apply(parts, lambda values: np.log1p(values * np.float32(TOTAL))),
        blocks.apply(parts, np.sqrt),
        blocks.scale_rows(found, np.sqrt(share / np.maximum(blocks.row_sums(found), 1))),
    ]


def fit_projection(sample: Block, *, scaled: bool, depth: float, seed: int) -> Projection:
    """Fit on counts of any depth, or on scaled values."""
    n, n_genes = sample.shape
    rank = int(np.clip(n // 10, 10, 50) if n < 10_000 else n // 200)
    views = transforms(sample, scaled=scaled, depth=depth)
    transposes = _transposes(views)
    means = np.stack([blocks.column_means(view) for view in views]).astype(np.float32)
    weightings = [(0, np.ones(n_genes))] if scaled else _weightings(views[0], means[0])
    generator = torch.Generator().manual_seed(seed)
    loadings, scores = [], []
    for which, weights in weightings:
        view, back = blocks.tensor(views[which]), blocks.tensor(transposes[which])
        mean, weight = torch.tensor(means[which]), torch.tensor(weights, dtype=torch.float32)
        axes, score = _denoised_pca(view, back, mean, weight, rank, generator)
        loadings.append(axes)
        scores.append(score)
    rotation = _leading_axes(torch.cat(scores, 1), rank)
    joined = np.zeros((len(views), n_genes, rotation.shape[1]), np.float32)
    for (which, _), axes, part in zip(weightings, loadings, rotation.chunk(len(loadings)), strict=True):
        joined[which] += (axes @ part).numpy()
    return Projection(joined, means, depth)


def principal_axes(view: Block, rank: int, seed: int) -> np.ndarray:
    """Orthonormal columns that span the first principal components."""
    mean = torch.tensor(blocks.column_means(view), dtype=torch.float32)
    arguments = blocks.tensor(view), blocks.tensor(_transposes([view])[0]), mean, torch.ones_like(mean)
    return np.linalg.qr(_denoised_pca(*arguments, rank, torch.Generator().manual_seed(seed))[0].numpy())[0]


def unit_length(points: np.ndarray) -> np.ndarray:
    return points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-12)


def variance_and_trend(logs: Block, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each gene's variance, and the median variance of genes with about its mean."""
    variance = np.maximum(
        blocks.column_means(blocks.apply(logs, np.square)) - np.square(means, dtype=float), 0
    )
    seen = np.flatnonzero(variance > 1e-6 * np.square(means))
    if not seen.size:
        return np.zeros_like(variance), np.ones_like(variance)
    bins = np.array_split(seen[np.argsort(means[seen])], int(np.clip(seen.size // 30, 1, 30)))
    centres, medians = np.array([(np.median(means[b]), np.median(variance[b])) for b in bins]).T
    return variance, np.interp(means, centres, medians)


def _weightings(logs: Block, means: np.ndarray) -> list[tuple[int, np.ndarray]]:
    """The views, as (transform, gene weights). No one of them is best on all data."""
    variance, trend = variance_and_trend(logs, means)
    variable = np.zeros(len(means))
    top = np.argsort(-variance / trend)[:VARIABLE_GENES]
    # The floors keep a gene that is seen in a handful of cells from making an axis of its own.
    variable[top] = (variance[top] + 0.1 * trend.mean()) ** -0.5
    even = np.ones(len(means))
    return [(0, variable), (0, (trend + 0.1 * trend.mean()) ** -0.5), (1, even), (2, even)]


def _denoised_pca(
    view: torch.Tensor,
    transposed: torch.Tensor,
    mean: torch.Tensor,
    weight: torch.Tensor,
    rank: int,
    generator: torch.Generator,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Loadings and scores of a randomised PCA, with total variance 1.

    The first eigenvalue left out is taken as the noise level, and axes near it fade out. Strong axes are
    damped, so that the split between lineages does not drown the one between subtypes.
    """

    def to_genes(cells: torch.Tensor) -> torch.Tensor:
        return (csr.product(transposed, cells) - torch.outer(mean, cells.sum(0))) * weight[:, None]

    def to_cells(genes: torch.Tensor) -> torch.Tensor:
        genes = genes * weight[:, None]
        return csr.product(view, genes) - mean @ genes

    basis = torch.randn(view.shape[0], min(rank + 14, view.shape[0]), generator=generator)
    for _ in range(POWER_ITERATIONS):
        basis = torch.linalg.qr(to_cells(to_genes(basis))).Q
    genes = to_genes(basis)
    values, vectors = (part.flip(-1).float() for part in torch.linalg.eigh(genes.T.double() @ genes.double()))
    noise = max(float(values[min(rank, len(values) - 1)]), 1e-6 * float(values[0]), 1e-20)
    values = values[:rank].clamp(min=noise)
    axes = genes @ vectors[:, :rank] * (1 - noise / values).sqrt() * values**-0.75
    scores = to_cells(axes)
    size = scores.square().sum(1).mean().sqrt().clamp(min=1e-12)
    return axes * weight[:, None] / size, scores / size


def _leading_axes(scores: torch.Tensor, most: int) -> torch.Tensor:
    values, vectors = (part.flip(-1) for part in torch.linalg.eigh(scores.T.double() @ scores.double()))
    enough = int((values.cumsum(0) < 0.99 * values.sum()).sum()) + 1
    return vectors[:, : min(most, max(enough, 2))].float()


def _transposes(views: list[Block]) -> list[Block]:
    """Transposing a sparse matrix is costly, and the views share one pattern, so it is done once."""
    if isinstance(views[0], np.ndarray):
        return [view.T for view in views]
    order = sparse.csr_matrix(blocks.apply(views[0], lambda values: np.arange(len(values), dtype=np.int32)).T)
    return [blocks.apply(order, partial(_take, blocks.stored(view))) for view in views]


def _take(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    return blocks.tensor(values).index_select(0, torch.from_numpy(index)).numpy()
