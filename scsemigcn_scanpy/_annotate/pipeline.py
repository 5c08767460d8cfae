"""scSemiGCN on arrays: pseudo labels, refinement, the GCN, and what is known about each call."""

import numpy as np
import torch

from .._graph import csr, simlr
from .._graph.enhance import Enhanced, EnhanceSettings, Operator
from .._graph.integrate import integrate
from .._graph.run import Run
from .._graph.sampling import spread_sample
from . import confidence
from .confidence import Calls
from .convolution import Convolution
from .problem import Annotation, Problem
from .query import Anchors, Recorder
from .settings import Settings
from .survey import Survey, survey
from .train import Targets, train
from .vote import vote

ANCHORS = 4000


def annotate(problem: Problem, operator: Operator, settings: Settings, run: Run) -> Annotation:
    convolution = Convolution()
    spread = convolution.along(operator)
    own = run.tensor(problem.points)
    smooth = spread(own)
    every_cell = settings.published or problem.validation is not None
    seen = survey(own, smooth, problem.codes, problem.empty, operator, run, every_cell=every_cell)
    rows, targets = seen.rows, _targets(problem, seen, operator, settings, run)
    x = own if problem.genes is None else run.tensor(problem.genes)
    among = spread if len(rows) == len(x) else convolution.along(operator.among(rows))
    trained = train(x[rows], among, targets, settings, run)

    pseudo = np.full(len(x), -1)
    pseudo[rows] = targets.pseudo.argmax(1).cpu().numpy()
    cells = spread_sample(_strata(problem, pseudo, seen.traits.novel), ANCHORS, run.random())
    recorder = Recorder(spread, cells)
    hidden, scores = trained.network(x, lambda values: recorder(values, smooth if values is own else None))
    calls = Calls.of(hidden, scores.relu_() if settings.published else scores, seen.traits)
    anchors = Anchors.of(problem.points[cells], recorder, seen.traits, run)
    doubt, likeliest = _doubt(problem.codes, seen, calls.proba)
    return Annotation(calls, doubt, likeliest, seen.review.own, trained, anchors, cells)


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
    calls = annotate(
        Problem(points, dense[:-1] - 1, np.zeros(len(codes), bool)), operator, Settings(), run
    ).calls
    return np.where((codes >= 0) | calls.unassigned, codes, known[calls.proba.argmax(1) + 1])


def _targets(problem: Problem, seen: Survey, operator: Operator, settings: Settings, run: Run) -> Targets:
    given = run.tensor(problem.codes[seen.rows])
    validation = np.full(len(given), -1) if problem.validation is None else problem.validation[seen.rows]
    if not settings.published:
        return Targets(given, seen.trust, seen.pseudo, run.tensor(validation))
    votes = run.tensor(vote(operator, problem.codes))
    pseudo = torch.nn.functional.one_hot(votes + 1, seen.pseudo.shape[1] + 1)[:, 1:].float()
    return Targets(given, (given >= 0).float(), pseudo, run.tensor(validation))


def _strata(problem: Problem, pseudo: np.ndarray, novel: np.ndarray) -> np.ndarray:
    """Each training cell's type; one more stratum for novel cells, and -1 for the rest."""
    strata = np.where(novel & ~problem.empty, problem.codes.max() + 1, pseudo)
    return np.where(problem.codes >= 0, problem.codes, strata)


def _doubt(codes: np.ndarray, seen: Survey, proba: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    doubt, likeliest = np.full(len(codes), np.nan, np.float32), np.full(len(codes), -1)
    # A label that was not trained on is held out already.
    cells = np.flatnonzero(codes >= 0)
    doubt[cells] = confidence.chance_of_error(proba[cells, codes[cells]], proba.shape[1])
    likeliest[cells] = proba[cells].argmax(1)
    cells = seen.rows[codes[seen.rows] >= 0]
    doubt[cells], likeliest[cells] = seen.review.doubt, seen.review.likeliest
    return doubt, likeliest
