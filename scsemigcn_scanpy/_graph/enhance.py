"""Network enhancement (Eq. 4-8), applied through sparse products because Eq. 7 itself is dense."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch
from numpy.polynomial import chebyshev
from scipy import sparse

from .._linalg import csr

Product = Callable[[torch.Tensor, torch.Tensor], torch.Tensor]

# The largest error in any eigenvalue of Eq. 7.
TOLERANCE = 1e-4
# Up to this many cells the stored graph is cut from Eq. 7 itself; above, from its leading term T.
EXACT_CELLS = 1000
ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class EnhanceSettings:
    n_neighbors: int = 20
    alpha: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.alpha < 1:
            raise ValueError(f"alpha must be at least 0 and below 1, not {self.alpha}.")
        if self.n_neighbors < 1 or self.n_neighbors % 1:
            raise ValueError(f"n_neighbors must be a whole number of at least 1, not {self.n_neighbors}.")


def strongest_links(similarity: sparse.csr_matrix, k: int) -> sparse.csr_matrix:
    """P of Eq. 4: each cell's `k` largest similarities, scaled to sum to 1. A lone cell links to itself."""
    index, values = csr.strongest(similarity, k)
    alone = np.flatnonzero(values.sum(1) == 0)
    index[alone, 0], values[alone, 0] = alone, 1
    return csr.from_neighbours(index, csr.normalise_rows(values))


def transition_factor(links: sparse.csr_matrix) -> sparse.csr_matrix:
    """B such that B B' is the T of Eq. 4. Columns that sum to zero are left out."""
    sums = np.bincount(links.indices, links.data)
    columns = (np.cumsum(sums > 0) - 1).astype(links.indices.dtype)
    values = links.data / np.sqrt(sums).astype(np.float32)[links.indices]
    return sparse.csr_matrix((values, columns[links.indices], links.indptr))


class Enhanced:
    """The operator of Eq. 7: symmetric, with rows that sum to 1 and eigenvalues in [0, 1]."""

    def __init__(self, links: sparse.csr_matrix, alpha: float, device: torch.device) -> None:
        self.links, self.alpha, self.device = links, alpha, device
        self.factor = transition_factor(links)
        # Among a sample of the cells few neighbours are shared, and T is cheaper than its factors.
        sampled = self.factor.shape[1] > 3 * self.factor.shape[0]
        parts = [self.factor @ self.factor.T] if sampled else [self.factor.T, self.factor]
        self._parts = [csr.to_torch(part, device) for part in parts]
        self._coefficients = _spectral_map(alpha)

    @classmethod
    def of(cls, similarity: sparse.csr_matrix, settings: EnhanceSettings, device: torch.device) -> "Enhanced":
        return cls(strongest_links(similarity, int(settings.n_neighbors)), settings.alpha, device)

    def among(self, cells: np.ndarray) -> "Enhanced":
        """The operator of these cells alone, which stay similar through any neighbour that they share."""
        return Enhanced(self.links[cells], self.alpha, self.device)

    def step(self, x: torch.Tensor, product: Product = csr.product) -> torch.Tensor:
        """T x."""
        for part in self._parts:
            x = product(part, x)
        return x

    def __call__(self, x: torch.Tensor, product: Product = csr.product) -> torch.Tensor:
        """Eq. 7 times x, as a Chebyshev series in 2T - I. It takes a third of the power series' products."""
        previous, current = x, self.step(x, product).mul_(2).sub_(x)
        total = (x * self._coefficients[0]).add_(current, alpha=self._coefficients[1])
        for coefficient in self._coefficients[2:]:
            following = self.step(current, product).mul_(4).sub_(current, alpha=2).sub_(previous)
            previous, current = current, following
            total.add_(current, alpha=coefficient)
        return total

    def series(self, x: torch.Tensor) -> torch.Tensor:
        """Eq. 7 times x by its power series, which keeps tiny similarities in their right order."""
        term = self.step(x).mul_(1 - self.alpha)
        total = term.clone()
        for _ in range(math.ceil(math.log(1e-6, self.alpha)) if self.alpha else 0):
            term = self.step(self.step(term)).mul_(self.alpha)
            total += term
        return total

    def pruned(self, k: int) -> sparse.csr_matrix:
        """Each row's `k` largest similarities to other cells, renormalised and made symmetric."""
        n_cells, transposed = self.factor.shape[0], self.factor.T.tocsr()

        def leading_term(start: int) -> tuple[np.ndarray, np.ndarray]:
            return csr.strongest(self.factor[start : start + ROWS_AT_ONCE] @ transposed, k, start)

        if n_cells <= EXACT_CELLS:
            exact = self(torch.eye(n_cells, device=self.device)).cpu().numpy()
            index, values = csr.strongest(sparse.csr_matrix(np.where(exact > 1e-6, exact, 0)), k)
        else:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                parts = pool.map(leading_term, range(0, n_cells, ROWS_AT_ONCE))
                index, values = map(np.vstack, zip(*parts, strict=True))
        # A cell whose neighbours nobody shares is similar only to itself, and scanpy needs it linked.
        alone = np.flatnonzero(values.sum(1) == 0)
        index[alone], values[alone] = csr.strongest(self.links[alone], k, -n_cells)
        return csr.symmetric(csr.from_neighbours(index, csr.normalise_rows(values)))


class Vanilla:
    """The plain GCN's operator, for runs without enhancement: self-loops and two-sided normalisation."""

    def __init__(self, links: sparse.csr_matrix, device: torch.device) -> None:
        self.links, self.device = links, device
        looped = (links > 0).astype(np.float32).maximum(sparse.identity(links.shape[0]))
        scale = sparse.diags(np.asarray(looped.sum(1)).ravel() ** -0.5)
        self._matrix, self._links = csr.to_torch(scale @ looped @ scale, device), csr.to_torch(links, device)

    def among(self, cells: np.ndarray) -> "Vanilla":
        return Vanilla(self.links[cells][:, cells], self.device)

    def __call__(self, x: torch.Tensor, product: Product = csr.product) -> torch.Tensor:
        return product(self._matrix, x)

    step = __call__

    def series(self, x: torch.Tensor) -> torch.Tensor:
        """The similarity itself times x."""
        return csr.product(self._links, x)


Operator = Enhanced | Vanilla


def _spectral_map(alpha: float) -> list[float]:
    """Chebyshev coefficients of Eq. 8's map of eigenvalues, exact at 0 and at 1."""
    pole = 2 / math.sqrt(max(alpha, 1e-12)) - 1
    degree = max(1, math.ceil(math.log(2 / TOLERANCE) / math.acosh(pole)))
    nodes = chebyshev.chebpts2(degree + 1)
    eigenvalues = (nodes + 1) / 2
    return chebyshev.chebfit(nodes, (1 - alpha) * eigenvalues / (1 - alpha * eigenvalues**2), degree).tolist()
