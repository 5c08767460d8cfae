"""Which cells to label: those that best stand for the cells whose type is least certain."""

import numpy as np
import torch

from .._embed.projection import unit_length
from .._graph.enhance import Operator
from .._linalg.neighbours import nearest
from .._linalg.run import Run
from .._linalg.sampling import diverse_sample, stratified_sample
from .._openset.assess import Subjects, assess
from .._openset.populations import NEIGHBOURS
from .calibration import prior_temperature
from .supervision import Supervision
from .teacher import Teacher, probabilities

POOL = 5000
# How much of a cell's position comes from its neighbours when it is covered, and when it is picked.
COVER_SMOOTHING, PICK_SMOOTHING = 0.7, 0.5
# The weight of a cell whose call is certain, next to 1 for a cell about which nothing is known.
SETTLED = 0.02
# A pick stands for a novel cell once it is within this cost.
COVERED = 0.25
SETTLING_ROUNDS = 8


def suggest(
    points: np.ndarray, codes: np.ndarray, subjects: Subjects, operator: Operator, n: int, run: Run
) -> np.ndarray:
    """Positions of `n` unlabelled cells, most useful first."""
    smooth = operator(run.tensor(points)).cpu().numpy()
    labelled = stratified_sample(codes, POOL, run.random())
    pool = diverse_sample(
        unit_length(smooth), np.flatnonzero((codes < 0) & ~subjects.empty), max(POOL, 3 * n), run
    )
    weights, novel = np.ones(len(pool), np.float32), np.zeros(len(pool), bool)
    if codes.max() > 0:
        weights, novel = _uncertainty(points, smooth, codes, np.append(pool, labelled), subjects, run)
        weights, novel = weights[: len(pool)] + SETTLED, novel[: len(pool)]

    def positions(cells: np.ndarray, smoothing: float) -> np.ndarray:
        return unit_length(points[cells] + smoothing * (smooth[cells] - points[cells]))

    cover, fixed = positions(pool, COVER_SMOOTHING), positions(labelled, 1)
    centres = _greedy_centres(cover, positions(pool, 1), fixed, weights, novel, n, run)
    for _ in range(SETTLING_ROUNDS):
        owner = nearest(np.vstack([centres, fixed]), cover, 1, run.device)[0].ravel()
        sums = 1e-6 * centres
        np.add.at(sums, owner[owner < n], (cover * weights[:, None])[owner < n])
        centres = unit_length(sums)
    return pool[_representatives(positions(pool, PICK_SMOOTHING), centres)]


def _uncertainty(
    points: np.ndarray, smooth: np.ndarray, codes: np.ndarray, cells: np.ndarray, subjects: Subjects, run: Run
) -> tuple[np.ndarray, np.ndarray]:
    """For these cells, the chance that the call is wrong, and whether their population is of no labelled type."""
    given = run.tensor(Supervision.from_codes(codes[cells]).dense())
    scores = Teacher(run.tensor(points[cells]), run.tensor(smooth[cells]), given)(given.sum(1)[None])[0]
    chances = probabilities(scores / prior_temperature(codes)).cpu().numpy()
    calls = chances.argmax(1)[nearest(points[cells], points, 1, run.device)[0].ravel()]
    openset = assess(subjects, points, np.where(codes >= 0, codes, calls), codes, run)
    return 1 - chances.max(1) * (1 - openset.novelty[cells]), openset.unassigned[cells]


def _greedy_centres(
    cells: np.ndarray,
    sites: np.ndarray,
    fixed: np.ndarray,
    weights: np.ndarray,
    novel: np.ndarray,
    n: int,
    run: Run,
) -> np.ndarray:
    """Add, one at a time, the site that most lowers the weighted cost, (1 - cosine) squared, of the cells."""
    random, tries = run.random(), int(np.clip(16_000 // n, 8, 256))
    cost = np.full(len(cells), 4, np.float32)
    if len(fixed):
        cost = nearest(fixed, cells, 1, run.device)[1].ravel() ** 4 / 4
    points, current, weight = run.tensor(cells), run.tensor(cost), run.tensor(weights)
    waiting, centres = novel.copy(), []
    for _ in range(n):
        chances = (waiting if waiting.any() else (current * weight).sqrt().cpu().numpy() + 1e-9).astype(float)
        tried = sites[np.unique(random.choice(len(cells), tries, p=chances / chances.sum()))]
        costs = (1 - run.tensor(tried) @ points.T).square_()
        best = int((torch.minimum(costs, current) @ weight).argmin())
        current = torch.minimum(current, costs[best])
        still = waiting & (costs[best].cpu().numpy() > COVERED)
        # Scattered novel cells must not use up the picks.
        waiting = still if waiting.sum() > still.sum() >= NEIGHBOURS else still & False
        centres.append(tried[best])
    return np.array(centres)


def _representatives(cells: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each centre in turn, the nearest cell that is not taken."""
    taken, picks = np.zeros(len(cells), bool), []
    for centre in centres:
        picks.append(np.where(taken, -np.inf, cells @ centre).argmax())
        taken[picks[-1]] = True
    return np.array(picks)
