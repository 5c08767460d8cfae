"""scSemiGCN on arrays: pseudo labels, refinement, the GCN, and what is known about each call."""

from dataclasses import dataclass

import numpy as np
import torch

from .._graph import csr, simlr
from .._graph.enhance import Enhanced, EnhanceSettings, Operator
from .._graph.integrate import integrate
from .._graph.run import Run
from .._graph.sampling import spread_sample
from . import confidence, novelty
from .network import Convolution
from .query import Anchors, Recorder
from .settings import Settings
from .teacher import Teacher, probabilities
from .train import Targets, Trained, train
from .vote import vote

# Training uses at most this many labelled cells, and this many others. Every cell is then called by the GCN.
TRAINING_LABELS, TRAINING_OTHERS = 6000, 6000
ANCHORS = 4000


@dataclass(frozen=True)
class Problem:
    """Reduced cells and their labels, -1 for none. The last two are for the published network only."""

    points: np.ndarray
    codes: np.ndarray
    genes: np.ndarray | None = None
    validation: np.ndarray | None = None


@dataclass(frozen=True)
class Annotation:
    proba: np.ndarray
    hidden: np.ndarray
    novelty: np.ndarray
    novel: np.ndarray
    # For labelled cells: the chance that the label is wrong, and the call without it. NaN and -1 otherwise.
    doubt: np.ndarray
    likeliest: np.ndarray
    held_out: np.ndarray
    # The pseudo labels of the cells that were trained on; -1 for the rest.
    pseudo: np.ndarray
    trained: Trained
    anchors: Anchors


def annotate(problem: Problem, operator: Operator, settings: Settings, run: Run) -> Annotation:
    points, codes = problem.points, problem.codes
    labelled, n_classes = codes >= 0, codes.max() + 1
    convolution = Convolution()
    spread = convolution.along(operator)
    own = run.tensor(points)
    smooth = spread(own)
    coverage = novelty.measure_coverage(points, smooth.cpu().numpy(), labelled, operator)
    novel = novelty.unlabelled_populations(smooth.cpu().numpy(), codes, coverage, operator)

    rows = np.arange(len(codes)) if settings.published else _training_cells(codes, novel, run)
    given = run.tensor(codes[rows])
    teacher = Teacher(own[rows], smooth[rows], given)
    review = confidence.review_labels(teacher, codes[rows], coverage.remoteness(coverage.distance[rows]), run)
    trust = (given >= 0).float()
    if settings.published:
        pseudo = torch.nn.functional.one_hot(run.tensor(vote(operator, codes)) + 1, n_classes + 1)[:, 1:].float()
    else:
        trust[given >= 0] = run.tensor(review.trust)
        pseudo = probabilities(teacher(trust[None])[0] * review.sharpness)
    validation = np.full(len(rows), -1) if problem.validation is None else problem.validation[rows]
    targets = Targets(given, trust, pseudo, run.tensor(validation))
    x = own if problem.genes is None else run.tensor(problem.genes)
    among = spread if len(rows) == len(codes) else convolution.along(operator.among(rows))
    trained = train(x[rows], among, targets, settings, run)

    recorder = Recorder(spread, spread_sample(_strata(codes, rows, pseudo, novel), ANCHORS, run.random()))
    hidden, scores = trained.network(x, lambda values: recorder(values, smooth if values is own else None))
    # The classes of a novel cell stay in order, for users who force a label on it.
    hedging = np.where(novel, 0.9, coverage.remoteness(coverage.smooth_distance)).astype(np.float32)
    proba = confidence.hedge(probabilities(scores.relu_() if settings.published else scores), run.tensor(hedging))

    doubt, likeliest, taught = np.full(len(codes), np.nan, np.float32), np.full(len(codes), -1), np.full(len(codes), -1)
    # A label that was not trained on is held out already.
    unseen = np.setdiff1d(np.flatnonzero(labelled), rows)
    doubt[unseen] = confidence.chance_of_error(proba[unseen, codes[unseen]].cpu().numpy(), n_classes)
    likeliest[unseen] = proba[unseen].argmax(1).cpu().numpy()
    seen = rows[labelled[rows]]
    doubt[seen], likeliest[seen], taught[rows] = review.doubt, review.likeliest, pseudo.argmax(1).cpu().numpy()
    scored = coverage.novelty()
    anchors = recorder.anchors(points, np.column_stack([scored, hedging, novel]), run)
    arrays = proba.cpu().numpy(), hidden.cpu().numpy(), scored, novel, doubt, likeliest, review.own, taught
    return Annotation(*arrays, trained, anchors)


def fill_labels(
    points: np.ndarray, codes: np.ndarray, batch: np.ndarray, seed: int, device: torch.device
) -> np.ndarray:
    """Every stage with its defaults: the given labels, and a prediction or -1 for the other cells."""
    known, dense = np.unique(np.append(codes, -1), return_inverse=True)
    if (codes >= 0).all() or len(known) < 3:
        return codes
    run = Run(seed, device)
    points = integrate(points, batch, run)
    solution = simlr.solve(points, simlr.estimate_clusters(points, run), simlr.SimlrSettings(), run)
    operator = Enhanced.of(csr.symmetric(solution.matrix()), EnhanceSettings(), device)
    result = annotate(Problem(points, dense[:-1] - 1), operator, Settings(), run)
    return np.where((codes >= 0) | result.novel, codes, known[result.proba.argmax(1) + 1])


def _training_cells(codes: np.ndarray, novel: np.ndarray, run: Run) -> np.ndarray:
    labelled, others = np.flatnonzero(codes >= 0), np.flatnonzero((codes < 0) & ~novel)
    labelled = labelled[spread_sample(codes[labelled], TRAINING_LABELS, run.random())]
    return np.union1d(labelled, run.random().permutation(others)[:TRAINING_OTHERS])


def _strata(codes: np.ndarray, rows: np.ndarray, pseudo: torch.Tensor, novel: np.ndarray) -> np.ndarray:
    """Each training cell's type; one more stratum for novel cells, and -1 for the rest."""
    strata = np.where(novel, pseudo.shape[1], -1)
    strata[rows] = pseudo.argmax(1).cpu().numpy()
    return np.where(codes >= 0, codes, strata)
