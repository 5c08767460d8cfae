"""Pseudo labels as published: the vote of each cell's most similar labelled cells."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
import torch
from scipy import sparse

from .._graph.enhance import Enhanced, EnhanceSettings, Operator

# The vote is exact while cells x labelled cells is at most this.
EXACT_ENTRIES = 2**23
COLUMNS_AT_ONCE = 32
# The published ranges, with the defaults first so that they win a tie.
CANDIDATES: dict[str, tuple[Any, ...]] = {"n_neighbors": (20, 18, 22), "alpha": (0.5, 0.4, 0.6)}


def vote(operator: Operator, codes: np.ndarray, k: int = 1) -> np.ndarray:
    """A label for each cell, or -1 where the graph leads to none. Labelled cells keep theirs.

    On large data, labelled cells of one type share a column of the product, which then holds the sum of their
    similarities and not the largest. Each type has about as many columns as its share of the labels.
    """
    cells = np.flatnonzero(codes >= 0)
    n_classes, sizes = codes.max() + 1, np.bincount(codes[cells])
    cells = cells[np.argsort(codes[cells], kind="stable")]
    budget = max(EXACT_ENTRIES // len(codes), COLUMNS_AT_ONCE, k)
    widths = np.minimum(sizes, np.ceil(sizes * budget / len(cells)).astype(int))
    rank = np.arange(len(cells)) - (np.cumsum(sizes) - sizes)[codes[cells]]
    columns = (np.cumsum(widths) - widths)[codes[cells]] + rank % widths[codes[cells]]
    classes = torch.as_tensor(np.repeat(np.arange(n_classes), widths), device=operator.device)

    best = torch.zeros(len(codes), k, device=operator.device)
    voters = torch.zeros(len(codes), k, dtype=torch.long, device=operator.device)
    for start in range(0, len(classes), COLUMNS_AT_ONCE):
        part = classes[start : start + COLUMNS_AT_ONCE]
        inside = (columns >= start) & (columns < start + len(part))
        marks = torch.zeros(len(codes), len(part), device=operator.device)
        marks[cells[inside], columns[inside] - start] = 1
        best, chosen = torch.cat([best, operator.series(marks)], 1).topk(k)
        voters = torch.cat([voters, part.expand(len(codes), -1)], 1).gather(1, chosen)
    # A tie goes to the type whose voters are more similar.
    ballots = (best > 0) + best / (best.sum(1, keepdim=True) + 1e-30) / 2
    support = torch.stack([(ballots * (voters == voter[:, None])).sum(1) for voter in voters.T], 1)
    winners = voters.gather(1, support.argmax(1, keepdim=True)).ravel()
    return np.where(codes >= 0, codes, winners.masked_fill(best[:, 0] <= 0, -1).cpu().numpy())


def best_enhancement(
    similarity: sparse.csr_matrix,
    codes: np.ndarray,
    validation: np.ndarray,
    fixed: Mapping[str, Any],
    device: torch.device,
) -> EnhanceSettings:
    """The alpha and K, apart from those that are `fixed`, whose vote gets most validation labels right."""

    def right(settings: EnhanceSettings) -> int:
        return int(
            (vote(Enhanced.of(similarity, settings, device), codes) == validation)[validation >= 0].sum()
        )

    ranges = [(fixed[name],) if name in fixed else values for name, values in CANDIDATES.items()]
    return max((EnhanceSettings(*values) for values in product(*ranges)), key=right)
