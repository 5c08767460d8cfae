"""Soft pseudo labels for the cells that the network is trained on."""

from dataclasses import dataclass

import numpy as np
import torch

from .._linalg.run import Run
from .._linalg.sampling import diverse_sample, stratified_sample
from .calibration import CrossValidation, cross_validate
from .supervision import Supervision
from .teacher import Teacher, probabilities

# Training uses at most about this many labelled cells, and this many others. The GCN then calls every cell.
TRAINING_LABELS, TRAINING_OTHERS = 6000, 6000


@dataclass(frozen=True)
class PseudoLabels:
    """Cells by classes: the supervision, weighted by how far it is believed, and the class probabilities."""

    given: torch.Tensor
    proba: torch.Tensor
    validation: CrossValidation


def training_cells(points: np.ndarray, given: Supervision, usable: np.ndarray, run: Run) -> np.ndarray:
    others = diverse_sample(points, np.flatnonzero(~given.labelled & usable), TRAINING_OTHERS, run)
    return np.union1d(stratified_sample(given.codes, TRAINING_LABELS, run.random()), others)


def pseudo_label(own: torch.Tensor, smooth: torch.Tensor, given: Supervision, run: Run) -> PseudoLabels:
    """`smooth` is the product of the graph and `own`, the reduced cells."""
    weights = run.tensor(given.dense())
    teacher = Teacher(own, smooth, weights)
    validation = cross_validate(teacher, (own + smooth).cpu().numpy(), given, run)
    belief = np.zeros(len(given), np.float32)
    belief[given.labelled] = validation.weight
    scores = teacher(run.tensor(belief)[None])[0] / validation.temperature
    return PseudoLabels(
        weights * teacher.label_weights * run.tensor(belief)[:, None], probabilities(scores), validation
    )
