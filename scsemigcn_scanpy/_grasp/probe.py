"""How well a latent predicts a covariate, on a scale from 0 for chance to 1 for perfect."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .._graph.neighbours import nearest
from .design import joint

Probe = Literal["knn", "linear"]

NEIGHBOURS = 10
FOLDS = 5
SMALLEST_CLASS = 15
MOST_CELLS_PER_LEVEL = 3000
SAMPLE = 20_000


def leakage_table(
    latents: Sequence[np.ndarray],
    codes: Mapping[str, np.ndarray],
    extra: Sequence[np.ndarray],
    probe: Probe,
    seed: int,
) -> np.ndarray:
    """Latents by covariates: batch, group, the condition if `codes` has one, and then `extra`."""
    batch, group = codes["batch"], codes["group"]
    tasks = [(batch, group), (group, batch)]
    if (condition := codes.get("condition")) is not None:
        # Samples nested in conditions would otherwise be told apart by the condition's real effect.
        tasks = [(target, np.where(within < 0, -1, joint(within, condition))) for target, within in tasks]
        tasks.append((condition, group))
    tasks += [(target, group) for target in extra]
    return np.array([[predictability(latent, *task, probe, seed) for task in tasks] for latent in latents])


def quick_leakage(latents: Sequence[np.ndarray], codes: Mapping[str, np.ndarray], seed: int) -> np.ndarray:
    """The neighbour probe's table, from a sample if there are many cells."""
    rows = np.random.default_rng(seed).permutation(len(latents[0]))[:SAMPLE]
    return leakage_table(
        [z[rows] for z in latents], {name: c[rows] for name, c in codes.items()}, (), "knn", seed
    )


def predictability(
    latent: np.ndarray, target: np.ndarray, within: np.ndarray, probe: Probe, seed: int
) -> float:
    """Score `target` inside each level of `within`, and average by the number of cells scored.

    An integer target holds class codes and gets rescaled balanced accuracy; a float one gets R².
    Codes of -1 and NaN are left out. The result is NaN if no level has enough cells.
    """
    random = np.random.default_rng(seed)
    classes = target.dtype.kind != "f"
    known = (within >= 0) & (target >= 0 if classes else np.isfinite(target))
    scores, sizes = [], []
    for level in np.unique(within[known]):
        cells = random.permutation(np.flatnonzero(known & (within == level)))
        share = min(1, MOST_CELLS_PER_LEVEL / len(cells))
        cells = cells[:MOST_CELLS_PER_LEVEL]
        if classes:
            cells = cells[np.bincount(target[cells])[target[cells]] >= SMALLEST_CLASS]
        if len(cells) >= 2 * SMALLEST_CLASS and np.ptp(target[cells]) > 0:
            score = _balanced_accuracy if classes else _r_squared
            scores.append(score(latent[cells], target[cells], probe))
            sizes.append(len(cells) / share)
    # Below chance is sampling noise, and must not offset a leak elsewhere in a mean.
    return max(0.0, float(np.average(scores, weights=sizes))) if scores else np.nan


def _balanced_accuracy(latent: np.ndarray, target: np.ndarray, probe: Probe) -> float:
    classes, target = np.unique(target, return_inverse=True)
    predicted = np.empty_like(target)
    for test in _folds(target):
        if probe == "knn":
            votes = target[~test][nearest(latent[~test], latent[test], NEIGHBOURS)[0]]
            predicted[test] = np.eye(len(classes))[votes].sum(1).argmax(1)
        else:
            model = make_pipeline(
                StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000)
            )
            predicted[test] = model.fit(latent[~test], target[~test]).predict(latent[test])
    recall = np.bincount(target, predicted == target) / np.bincount(target)
    return (recall.mean() * len(classes) - 1) / (len(classes) - 1)


def _r_squared(latent: np.ndarray, target: np.ndarray, probe: Probe) -> float:
    predicted = np.empty_like(target)
    for test in _folds(np.zeros(len(target))):
        if probe == "knn":
            predicted[test] = target[~test][nearest(latent[~test], latent[test], NEIGHBOURS)[0]].mean(1)
        else:
            predicted[test] = LinearRegression().fit(latent[~test], target[~test]).predict(latent[test])
    return 1 - np.mean((predicted - target) ** 2) / target.var()


def _folds(strata: np.ndarray) -> list[np.ndarray]:
    """Deal the cells, which are already shuffled, to the folds class by class."""
    fold = np.argsort(np.argsort(strata, kind="stable")) % FOLDS
    return [fold == i for i in range(FOLDS)]
