"""SIMLR (Eq. 1-3), solved on each cell's nearest neighbours so that nothing is cells x cells."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from .._linalg import csr
from .._linalg.neighbours import nearest_others
from .._linalg.run import Run

KERNEL_NEIGHBOURS = tuple(range(10, 31, 2))
KERNEL_WIDTHS = (1.0, 1.25, 1.5, 1.75, 2.0)
ROWS_AT_ONCE = 512
# The scale of the kernels, which beta and rho follow, is read off at most this many rows.
SCALE_ROWS = 2000


@dataclass(frozen=True)
class SimlrSettings:
    # How many entries a typical row of S should end up with, which sets beta.
    n_neighbors: int = 20
    # gamma and rho, in units of the data: see `solve`.
    low_rank: float = 1.0
    entropy: float = 0.1
    # The published rho, the square of the number of cells, in place of `entropy`.
    published_rho: bool = False
    published_kernels: bool = False
    rounds: int = 3

    @property
    def support(self) -> int:
        """How many neighbours a row of S may use."""
        # The published kernels rank cells very differently from their distance, and need a wide choice.
        return max(200 if self.published_kernels else max(KERNEL_NEIGHBOURS), self.n_neighbors * 3 // 2)


@dataclass(frozen=True)
class Simlr:
    """The solution. Row i of `similarity` belongs to the cells `index[i]`."""

    index: np.ndarray
    distance: np.ndarray
    similarity: np.ndarray
    kernel_weights: np.ndarray
    embedding: np.ndarray
    beta: float
    gamma: float
    rho: float
    objective: np.ndarray

    def matrix(self) -> sparse.csr_matrix:
        """S."""
        return csr.from_neighbours(self.index, self.similarity)


class Kernels:
    """The 55 kernels of Eq. 2 on the support, computed a few rows at a time and never stored."""

    def __init__(self, index: torch.Tensor, distance: torch.Tensor) -> None:
        self.index, self.distance = index, distance
        scales = torch.stack([distance[:, :k].mean(1) for k in KERNEL_NEIGHBOURS], 1)  # mu of Eq. 3
        # Identical cells would have a width of zero.
        self.scales = scales.clamp(min=max(0.05 * float(scales.mean()), 1e-6))
        self.widths = torch.tensor(KERNEL_WIDTHS, device=distance.device)[:, None]

    def __call__(self, rows: slice) -> torch.Tensor:
        """Kernels x edges of these rows. The kernels go by neighbourhood, and within that by width."""
        index = self.index[rows]
        theirs = self.scales.index_select(0, index.ravel()).view(*index.shape, -1)
        inverse = (2 / (theirs + self.scales[rows, None])).flatten(0, 1).T.contiguous()[:, None]
        exponent = (self.distance[rows].ravel() * inverse).square_().clamp_(max=120)
        # The Gaussian's factor 1 / (sigma sqrt(2 pi)) goes into the exponent, which saves a pass.
        factor = -(self.widths * math.sqrt(2 * math.pi)).log()
        return torch.addcmul(factor, exponent, -0.5 / self.widths.square()).exp_().mul_(inverse).flatten(0, 1)


class PublishedKernels(Kernels):
    """As SIMLR's own program has them: of the fourth power of the distance, and K_ij - (K_ii + K_jj) / 2.

    Among thousands of genes a few central cells are everyone's nearest, and taking off K_jj undoes that.
    """

    def __init__(self, index: torch.Tensor, distance: torch.Tensor) -> None:
        super().__init__(index, (distance / distance.mean().clamp(min=1e-12)) ** 4)

    def __call__(self, rows: slice) -> torch.Tensor:
        ends = (1 / self.scales[rows, None] + 1 / self.scales[self.index[rows]]).flatten(0, 1).T[:, None]
        return super().__call__(rows) - (ends / (2 * self.widths * math.sqrt(2 * math.pi))).flatten(0, 1)


def project_to_simplex(rows: torch.Tensor) -> torch.Tensor:
    """The nearest rows that are non-negative and sum to 1."""
    rows = rows - rows.amax(1, keepdim=True)
    ranks = torch.arange(1, rows.shape[1] + 1, device=rows.device)
    level = ((rows.sort(1, descending=True).values.cumsum(1) - 1) / ranks).amax(1, keepdim=True)
    return (rows - level).clamp_(min=0)


def solve(points: np.ndarray, n_clusters: int, settings: SimlrSettings, run: Run) -> Simlr:
    """Minimise Eq. 1 over w, H and S in turn. No step can raise the objective."""
    m, device = len(points), run.device
    neighbours, distance = nearest_others(points, settings.support, device)
    index = torch.as_tensor(neighbours, device=device)
    kernels = (PublishedKernels if settings.published_kernels else Kernels)(
        index, torch.as_tensor(distance, device=device)
    )
    weights = torch.full((len(KERNEL_NEIGHBOURS) * len(KERNEL_WIDTHS),), 1 / 55, device=device)
    mixed = (weights @ kernels(slice(None, None, -(-m // SCALE_ROWS)))).view(-1, index.shape[1])
    k = max(1, min(settings.n_neighbors, max(3, m // 12), index.shape[1] - 1))
    beta = _beta_for(mixed, k)
    # Within a cluster h_i . h_j is about d / m, and a typical entry of S is 1 / k.
    gamma = settings.low_rank * beta * m / (n_clusters * k)
    rho = float(m**2 if settings.published_rho else settings.entropy * m * mixed.abs().mean())
    embedding = starting_basis(points, n_clusters, device)
    similarity, agreement, fit = _best_similarity(kernels, weights, embedding[:, :0], beta)
    objective = []
    for _ in run.progress(range(settings.rounds), "SIMLR"):
        weights = torch.softmax(agreement / rho, 0).float()
        one_way = csr.from_neighbours(neighbours, similarity.cpu().numpy())
        embedding = raise_trace(one_way, embedding, steps=8)[1]
        similarity, agreement, fit = _best_similarity(kernels, weights, embedding * gamma**0.5, beta)
        objective.append(fit + gamma * n_clusters + rho * float(torch.xlogy(weights, weights).sum()))
    s, w, h = (part.cpu().numpy() for part in (similarity, weights, embedding))
    return Simlr(neighbours, distance, s, w, h, beta, gamma, rho, np.array(objective))


def _best_similarity(
    kernels: Kernels, weights: torch.Tensor, embedding: torch.Tensor, beta: float
) -> tuple[torch.Tensor, torch.Tensor, float]:
    """The S that minimises Eq. 1 for this w and sqrt(gamma) H; sum_ij K_l(i, j) S_ij; and its terms of Eq. 1."""
    similarity = torch.empty_like(kernels.distance)
    agreement, fit = torch.zeros_like(weights).double(), weights.new_zeros(()).double()
    for start in range(0, len(similarity), ROWS_AT_ONCE):
        rows = slice(start, start + ROWS_AT_ONCE)
        values, index = kernels(rows), kernels.index[rows]
        theirs = embedding.index_select(0, index.ravel()).view(*index.shape, embedding.shape[1])
        gain = (weights @ values).view_as(index) + (theirs * embedding[rows, None]).sum(2)
        best = similarity[rows] = project_to_simplex(gain / (2 * beta))
        agreement += values @ best.ravel()
        fit += (best * (beta * best - gain)).sum()
    return similarity, agreement, float(fit)


def starting_basis(points: np.ndarray, width: int, device: torch.device) -> torch.Tensor:
    """Orthonormal columns that already vary smoothly over the cells: random waves in their space."""
    cells = torch.as_tensor(points - points.mean(0), device=device)
    waves = torch.randn(points.shape[1] + 1, width, generator=torch.Generator().manual_seed(0)).to(device)
    cells /= cells.square().sum(1).mean().sqrt().clamp(min=1e-12)
    return torch.linalg.qr(torch.cos(cells @ waves[1:] + 3 * waves[0])).Q


def raise_trace(
    matrix: sparse.csr_matrix, basis: torch.Tensor, steps: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Ritz values and vectors of (S + S') / 2: an orthonormal H with trace(H' S H) no lower than before."""
    forward, backward = csr.to_torch(matrix / 2, basis.device), csr.to_torch(matrix.T / 2, basis.device)

    def apply(columns: torch.Tensor) -> torch.Tensor:
        return csr.product(forward, columns).add_(csr.product(backward, columns))

    further = basis
    for _ in range(steps):
        further = apply(further).add_(further, alpha=0.3).div_(1.3)
    space = torch.linalg.qr(torch.cat([basis, further], 1)).Q
    values, vectors = torch.linalg.eigh((space.T @ apply(space)).double())
    return values[-basis.shape[1] :], space @ vectors[:, -basis.shape[1] :].float()


def estimate_clusters(points: np.ndarray, run: Run) -> int:
    """The count, from 2 to 30, after which the spectrum of a neighbour graph on some cells drops most."""
    points, device = points[run.random().permutation(len(points))[:2000]], run.device
    most = min(30, len(points) // 5)
    if most <= 2:
        return min(2, len(points))
    index, _ = nearest_others(points, min(10, len(points) // 5), device)
    graph = csr.from_neighbours(index, np.ones(index.shape, np.float32))
    graph = graph + graph.T
    scale = sparse.diags(np.asarray(graph.sum(1)).ravel() ** -0.5)
    basis = starting_basis(points, most + 1, device)
    for _ in range(4):
        values, basis = raise_trace(scale @ graph @ scale, basis, steps=12)
    return int(values.flip(0).diff()[1:].argmin()) + 2


def _beta_for(mixed: torch.Tensor, k: int) -> float:
    """The beta at which the median row of S has `k` entries."""
    top = mixed.topk(min(k + 1, mixed.shape[1])).values
    return max(float((top - top[:, -1:]).sum(1).median()) / 2, 1e-4 * float(mixed.abs().mean()), 1e-12)
