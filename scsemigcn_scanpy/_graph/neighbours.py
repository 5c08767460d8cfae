"""Nearest neighbours by Euclidean distance."""

import numpy as np
import torch

CPU = torch.device("cpu")


def nearest(
    reference: np.ndarray, query: np.ndarray, k: int, device: torch.device = CPU
) -> tuple[np.ndarray, np.ndarray]:
    """For each query row, the positions of its `k` nearest reference rows and their distances, nearest first."""
    centre = reference.mean(0)
    points, queries = (
        torch.as_tensor(x - centre, dtype=torch.float32, device=device) for x in (reference, query)
    )
    squared, index = _exact(points, queries, min(k, len(points)))
    return index.cpu().numpy(), squared.clamp_(min=0).sqrt_().cpu().numpy()


def _exact(points: torch.Tensor, queries: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    norms = points.square().sum(1)
    found = [
        torch.addmm(norms, part, points.T, alpha=-2).topk(k, largest=False)
        for part in queries.split(max(1, 2**22 // len(points)))
    ]
    squared = torch.cat([part.values for part in found]) + queries.square().sum(1, keepdim=True)
    return squared, torch.cat([part.indices for part in found])
