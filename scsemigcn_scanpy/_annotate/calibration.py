"""What the labelled cells say when each is called without its own label: temperature, label errors, label sets."""

import math
import warnings
from dataclasses import dataclass

import numpy as np
import torch
from sklearn.model_selection import StratifiedKFold

from .._embed.projection import unit_length
from .._linalg.neighbours import nearest_others
from .._linalg.run import Run
from .supervision import Supervision
from .teacher import Teacher, probabilities

FOLDS = 5
# The share of given labels that is assumed to be wrong before looking at them.
ERROR_RATE = 0.03
# The teacher's two models see the same evidence, so its scores need at least this temperature.
TEMPERATURES = (2.0, 10.0)
PRIOR_WIDTH = 0.3


@dataclass(frozen=True)
class CrossValidation:
    """The arrays have a row for each labelled cell."""

    # What the teacher's scores are divided by.
    temperature: float
    # The probability that the cell gets for its own label while that is hidden; 0 for a type's only label.
    held_out: np.ndarray
    doubt: np.ndarray
    likeliest: np.ndarray
    # How much the label counts in training.
    weight: np.ndarray


def cross_validate(teacher: Teacher, points: np.ndarray, given: Supervision, run: Run) -> CrossValidation:
    codes, labelled = given.codes, given.labelled
    folds = stratified_folds(codes, run.seed)
    tested = np.flatnonzero(folds >= 0)
    own, doubt, likeliest = np.zeros(len(codes), np.float32), np.full(len(codes), ERROR_RATE), codes.copy()
    temperature = prior_temperature(codes)
    if len(tested):
        shown = labelled & (folds != np.arange(folds.max() + 1)[:, None])
        scores = teacher(run.tensor(shown).float())[run.tensor(folds[tested]), run.tensor(tested)]
        weights = run.tensor(given[tested].dense())
        smoothing = run.tensor(_label_smoothing(points[labelled], run)[folds[labelled] >= 0])
        temperature = fit_temperature(
            scores, weights, smoothing, weights @ teacher.label_weights, temperature
        )
        own[tested] = _own_probability(scores / temperature, weights, smoothing).cpu().numpy()
        doubt[tested] = chance_of_error(own[tested], scores.shape[1])
        likeliest[tested] = scores.argmax(1).cpu().numpy()
    # Each type keeps one label at full weight, so that doubt never removes a type.
    weight = np.maximum(1 - doubt[labelled], 1e-3)
    highest = np.zeros(given.n_classes)
    np.maximum.at(highest, codes[labelled], weight)
    weight = (weight / highest[codes[labelled]]).astype(np.float32)
    return CrossValidation(temperature, own[labelled], doubt[labelled], likeliest[labelled], weight)


def stratified_folds(codes: np.ndarray, seed: int) -> np.ndarray:
    """A fold for each labelled cell; -1 for the rest, and for a class's only label."""
    folds = np.full(len(codes), -1)
    cells = np.flatnonzero((codes >= 0) & (np.bincount(codes + 1)[codes + 1] > 1))
    if len(cells):
        splitter = StratifiedKFold(
            min(FOLDS, np.bincount(codes[cells]).max()), shuffle=True, random_state=seed
        )
        with warnings.catch_warnings():
            # A class may have fewer labels than there are folds.
            warnings.simplefilter("ignore", UserWarning)
            for fold, (_, test) in enumerate(splitter.split(cells, codes[cells])):
                folds[cells[test]] = fold
    return folds


def prior_temperature(codes: np.ndarray) -> float:
    """The fewer labels a typical class has, the less the teacher's scores mean."""
    return TEMPERATURES[0] * (1 + 1 / float(np.median(np.bincount(codes[codes >= 0]))))


def fit_temperature(
    scores: torch.Tensor, given: torch.Tensor, smoothing: torch.Tensor, weights: torch.Tensor, prior: float
) -> float:
    """The most probable temperature for the scores of held-out cells. With few cells it stays near its prior."""

    def log_posterior(temperature: float) -> float:
        own = _own_probability(scores / temperature, given, smoothing)
        likelihood = (1 - ERROR_RATE) * own + ERROR_RATE * (1 - own) / (scores.shape[1] - 1)
        return float(likelihood.log() @ weights) - (math.log(temperature / prior) / PRIOR_WIDTH) ** 2 / 2

    return max(np.geomspace(*TEMPERATURES, 25).tolist(), key=log_posterior)


def chance_of_error(own: np.ndarray, n_classes: int) -> np.ndarray:
    """Bayes' rule for a label that has probability `own` if it is right, and is any other class if not."""
    slip = ERROR_RATE * (1 - own) / (n_classes - 1)
    return slip / (slip + (1 - ERROR_RATE) * own)


def conformal_threshold(own: np.ndarray, coverage: float) -> float:
    """The least probability that keeps a type in a set, from those that held-out cells gave their own label.

    It is 0, and no type is ruled out, when there are too few of them to promise the coverage.
    """
    misses = min(math.floor((1 - coverage) * (len(own) + 1) + 1e-9), len(own))
    return float(np.sort(own)[misses - 1]) if misses else 0.0


def _label_smoothing(points: np.ndarray, run: Run) -> np.ndarray:
    """For each labelled cell, the share of its held-out probability that is spread evenly over the classes.

    Once a label with no other near it is hidden, nothing is known there, and a wrong call is no sign of a wrong label.
    """
    distance = nearest_others(unit_length(points), 1, run.device)[1][:, 0] ** 2 / 2
    return 0.45 * np.clip((distance - max(0.25, 2 * np.median(distance))) / 0.2, 0, 1).astype(np.float32)


def _own_probability(scores: torch.Tensor, given: torch.Tensor, smoothing: torch.Tensor) -> torch.Tensor:
    return torch.lerp((probabilities(scores) * given).sum(1), given.mean(1), smoothing)
