"""What the labelled cells say when each is called without its own label: doubt, sharpness, label sets."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from .._graph.run import Run
from .teacher import Teacher, probabilities

FOLDS = 5
# The share of given labels that is assumed to be wrong before looking at them.
ERROR_RATE = 0.03
# The teacher's two models see the same evidence, so its scores are too sharp by at least this factor.
MOST_SHARPNESS = 0.5
PRIOR_WIDTH = 0.3


@dataclass(frozen=True)
class Calls:
    """The arrays have a row for each cell."""

    proba: np.ndarray
    hidden: np.ndarray
    novelty: np.ndarray
    unassigned: np.ndarray

    @classmethod
    def of(cls, hidden: torch.Tensor, scores: torch.Tensor, traits: "Traits") -> "Calls":
        """From the network's output. The classes of a novel cell stay in order, for users who force a label."""
        share = torch.tensor(np.where(traits.novel, 0.9, traits.remoteness), dtype=scores.dtype)
        proba = hedge(probabilities(scores), share.to(scores.device)).cpu().numpy()
        # The published final ReLU can leave every class at zero.
        undecided = (scores == 0).all(1).cpu().numpy()
        return cls(proba, hidden.cpu().numpy(), traits.novelty, traits.novel | undecided)


class Traits(NamedTuple):
    """What limits the trust in each cell's call."""

    novelty: np.ndarray
    remoteness: np.ndarray
    # Whether it is empty, or in a population that has no label.
    novel: np.ndarray


@dataclass(frozen=True)
class Review:
    """The arrays have a row for each labelled cell."""

    # The factor that calibrates the teacher's scores.
    sharpness: float
    # The probability that the cell gets for its own label while that is hidden; 0 for a type's only label.
    own: np.ndarray
    doubt: np.ndarray
    likeliest: np.ndarray
    trust: np.ndarray


def review_labels(teacher: Teacher, codes: np.ndarray, remoteness: np.ndarray, run: Run) -> Review:
    """Cross-validate the teacher. `remoteness` is how little the other labels say about each cell."""
    labelled = codes >= 0
    folds = deal_folds(codes, run.random())
    tested = np.flatnonzero(folds >= 0)
    own, doubt, likeliest = np.zeros(len(codes), np.float32), np.full(len(codes), ERROR_RATE), codes.copy()
    factor = prior_sharpness(codes)
    if len(tested):
        shown = labelled & (folds != np.arange(folds.max() + 1)[:, None])
        scores = teacher(run.tensor(shown).float())[run.tensor(folds[tested]), run.tensor(tested)]
        given, spread = run.tensor(codes[tested]), run.tensor(remoteness[tested])
        factor = fit_sharpness(scores, given, spread, factor)
        own[tested] = _own_probability(scores * factor, given, spread).cpu().numpy()
        doubt[tested] = chance_of_error(own[tested], scores.shape[1])
        likeliest[tested] = scores.argmax(1).cpu().numpy()
    # Each type keeps one label at full weight, so that doubt never removes a type.
    trust = np.maximum(1 - doubt[labelled], 1e-3)
    highest = np.zeros(codes.max() + 1)
    np.maximum.at(highest, codes[labelled], trust)
    trust = (trust / highest[codes[labelled]]).astype(np.float32)
    return Review(factor, own[labelled], doubt[labelled], likeliest[labelled], trust)


def deal_folds(codes: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A fold for each labelled cell, even within each class; -1 for the rest, and for a class's only label."""
    folds = np.full(len(codes), -1)
    cells = random.permutation(np.flatnonzero((codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1)))
    folds[cells[np.argsort(codes[cells], kind="stable")]] = np.arange(len(cells)) % FOLDS
    return folds


def prior_sharpness(codes: np.ndarray) -> float:
    """The fewer labels a typical class has, the less the teacher's scores mean."""
    per_class = float(np.median(np.bincount(codes[codes >= 0])))
    return MOST_SHARPNESS * per_class / (per_class + 1)


def fit_sharpness(scores: torch.Tensor, given: torch.Tensor, remoteness: torch.Tensor, prior: float) -> float:
    """The most probable factor for the scores of held-out cells. With few cells it stays near its prior."""

    def log_posterior(factor: float) -> float:
        own = _own_probability(scores * factor, given, remoteness)
        likelihood = (1 - ERROR_RATE) * own + ERROR_RATE * (1 - own) / (scores.shape[1] - 1)
        return float(likelihood.log().sum()) - (math.log(factor / prior) / PRIOR_WIDTH) ** 2 / 2

    return max(np.geomspace(0.1, MOST_SHARPNESS, 25).tolist(), key=log_posterior)


def chance_of_error(own: np.ndarray, n_classes: int) -> np.ndarray:
    """Bayes' rule for a label that has probability `own` if it is right, and is any other class if not."""
    slip = ERROR_RATE * (1 - own) / (n_classes - 1)
    return slip / (slip + (1 - ERROR_RATE) * own)


def hedge(chances: torch.Tensor, share: torch.Tensor) -> torch.Tensor:
    """Spread this share of each row evenly over the classes, in place."""
    return chances.mul_(1 - share[:, None]).add_(share[:, None] / chances.shape[1])


def conformal_threshold(own: np.ndarray, coverage: float) -> float:
    """The least probability that keeps a type in a set, from those that held-out cells gave their own label.

    It is 0, and no type is ruled out, when there are too few of them to promise the coverage.
    """
    misses = min(math.floor((1 - coverage) * (len(own) + 1) + 1e-9), len(own))
    return float(np.sort(own)[misses - 1]) if misses else 0.0


def _own_probability(scores: torch.Tensor, given: torch.Tensor, remoteness: torch.Tensor) -> torch.Tensor:
    return hedge(probabilities(scores), remoteness).gather(1, given[:, None]).ravel()
