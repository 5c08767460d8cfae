"""scSemiGCN on arrays: pseudo labels, refinement, the GCN, and what is known about each call."""

from dataclasses import dataclass

import numpy as np

from .._graph.convolution import CellGraph
from .._graph.enhance import Operator
from .._graph.landmarks import Landmarks, choose_landmarks
from .._linalg.run import Run
from .._openset.assess import Subjects, assess
from .calibration import CrossValidation, chance_of_error
from .calls import Calls
from .pseudo_labels import PseudoLabels, pseudo_label, training_cells
from .query import Classifier
from .settings import Settings
from .supervision import Supervision
from .teacher import probabilities
from .train import History, Targets, train
from .vote import vote

LANDMARK_NEIGHBOURS = 8


@dataclass(frozen=True)
class Problem:
    # The reduced cells, after batch correction.
    points: np.ndarray
    cells: Subjects
    given: Supervision
    # The network's input in place of `points`, for the published network.
    genes: np.ndarray | None = None
    validation: np.ndarray | None = None


@dataclass(frozen=True)
class Annotation:
    calls: Calls
    # For labelled cells: the chance that the label is wrong, and the call without it. NaN and -1 otherwise.
    doubt: np.ndarray
    likeliest: np.ndarray
    # The probability that each cross-validated cell got for its own label.
    held_out: np.ndarray
    history: History
    classifier: Classifier


def annotate(problem: Problem, operator: Operator, settings: Settings, run: Run) -> Annotation:
    given, own = problem.given, run.tensor(problem.points)
    smooth = operator(own)
    every_cell = settings.published or problem.validation is not None
    rows = (
        np.arange(len(own))
        if every_cell
        else training_cells(problem.points, given, ~problem.cells.empty, run)
    )
    pseudo = pseudo_label(own[rows], smooth[rows], given[rows], run)
    targets = _targets(problem, rows, pseudo, operator, settings, run)
    x = own if problem.genes is None else run.tensor(problem.genes)
    gcn, history = train(
        x[rows], operator if len(rows) == len(x) else operator.among(rows), targets, settings, run
    )

    strata = given.codes.copy()
    strata[rows] = np.where(strata[rows] < 0, targets.pseudo.argmax(1).cpu().numpy(), strata[rows])
    cells = choose_landmarks(strata, run)
    graph = CellGraph(operator, {"refinement": smooth} if x is own else {}, cells)
    hidden, scores = gcn(x, graph)
    proba = probabilities(scores.relu_() if settings.published else scores).cpu().numpy()
    called = np.where(given.labelled, given.codes, proba.argmax(1))
    openset = assess(problem.cells, problem.points, called, given.codes, run)
    # The published final ReLU can leave every class at zero.
    openset.novelty[(scores == 0).all(1).cpu().numpy()] = 1

    landmarks = Landmarks(problem.points[cells], graph.messages, LANDMARK_NEIGHBOURS)
    classifier = Classifier(
        gcn, landmarks, problem.cells.points[cells], openset.novelty[cells], openset.types
    )
    doubt, likeliest = _doubt(given, rows, pseudo.validation, proba)
    # A few odd labels in a population of no known type agree only with each other.
    doubt = np.maximum(doubt, openset.novelty)
    calls = Calls(proba, hidden.cpu().numpy(), openset)
    return Annotation(calls, doubt, likeliest, pseudo.validation.held_out, history, classifier)


def _targets(
    problem: Problem, rows: np.ndarray, pseudo: PseudoLabels, operator: Operator, settings: Settings, run: Run
) -> Targets:
    validation = run.tensor(
        np.full(len(rows), -1) if problem.validation is None else problem.validation[rows]
    )
    if not settings.published:
        return Targets(pseudo.given, pseudo.proba, validation)
    votes = Supervision.from_codes(vote(operator, problem.given.codes), problem.given.n_classes)
    return Targets(run.tensor(problem.given.dense()), run.tensor(votes.dense()), validation)


def _doubt(
    given: Supervision, rows: np.ndarray, tested: CrossValidation, proba: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    doubt, likeliest = np.full(len(given), np.nan, np.float32), np.full(len(given), -1)
    # A label that was not trained on is held out already.
    cells = np.flatnonzero(given.labelled)
    doubt[cells] = chance_of_error((proba[cells] * given[cells].dense()).sum(1), given.n_classes)
    likeliest[cells] = proba[cells].argmax(1)
    cells = rows[given.labelled[rows]]
    doubt[cells], likeliest[cells] = tested.doubt, tested.likeliest
    return doubt, likeliest
