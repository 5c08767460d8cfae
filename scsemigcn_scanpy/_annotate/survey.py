"""What the labels say before a network is trained: whom they reach, which to trust, and soft pseudo labels."""

from dataclasses import dataclass

import numpy as np
import torch

from .._graph.enhance import Operator
from .._graph.run import Run
from .._graph.sampling import spread_sample
from . import novelty
from .confidence import Review, Traits, review_labels
from .teacher import Teacher, probabilities

# Training uses at most about this many labelled cells, and this many others. The GCN then calls every cell.
TRAINING_LABELS, TRAINING_OTHERS = 6000, 6000


@dataclass(frozen=True)
class Survey:
    traits: Traits
    # The cells to train on, with the weight of each one's given label, and its class probabilities.
    rows: np.ndarray
    trust: torch.Tensor
    pseudo: torch.Tensor
    review: Review


def survey(
    own: torch.Tensor,
    smooth: torch.Tensor,
    codes: np.ndarray,
    empty: np.ndarray,
    operator: Operator,
    run: Run,
    *,
    every_cell: bool = False,
) -> Survey:
    """`smooth` is the product of the graph and `own`, the reduced cells."""
    points, smoothed = own.cpu().numpy(), smooth.cpu().numpy()
    coverage = novelty.measure_coverage(points, smoothed, codes >= 0, operator)
    novel = novelty.unlabelled_populations(points, smoothed, codes, coverage, operator) | (
        empty & (codes < 0)
    )
    traits = Traits(
        np.where(empty, 1, coverage.novelty()), coverage.remoteness(coverage.smooth_distance), novel
    )

    rows = np.arange(len(codes)) if every_cell else _training_cells(codes, novel, run)
    given = run.tensor(codes[rows])
    teacher = Teacher(own[rows], smooth[rows], given)
    review = review_labels(teacher, codes[rows], coverage.remoteness(coverage.distance[rows]), run)
    trust = (given >= 0).float().masked_scatter_(given >= 0, run.tensor(review.trust))
    return Survey(traits, rows, trust, probabilities(teacher(trust[None])[0] * review.sharpness), review)


def _training_cells(codes: np.ndarray, novel: np.ndarray, run: Run) -> np.ndarray:
    others = run.random().permutation(np.flatnonzero((codes < 0) & ~novel))[:TRAINING_OTHERS]
    return np.union1d(spread_sample(codes, TRAINING_LABELS, run.random()), others)
