"""How well a latent predicts a covariate, on a scale from 0 for chance to 1 for perfect."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import balanced_accuracy_score, r2_score
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from .covariates import Covariate, strata, with_role

Probe = Literal["knn", "linear"]

NEIGHBOURS = 10
FOLDS = 5
SMALLEST_CLASS = 15
MOST_CELLS_PER_LEVEL = 3000
SAMPLE = 20_000


def leakage_table(
    latents: Sequence[np.ndarray],
    covariates: Sequence[Covariate],
    extra: Sequence[np.ndarray],
    probe: Probe,
    seed: int,
) -> np.ndarray:
    """Latents by covariates, and then by `extra`."""
    (identity,) = with_role(covariates, "identity")
    # Samples nested in conditions would otherwise be told apart by the condition's real effect.
    within = {
        "nuisance": np.where(identity.codes < 0, -1, strata(covariates, "identity", "condition")),
        "identity": strata(covariates, "nuisance", "condition"),
        "condition": identity.codes,
    }
    tasks = [(each.codes, within[each.role]) for each in covariates] + [
        (each, identity.codes) for each in extra
    ]
    return np.array([[predictability(latent, *task, probe, seed) for task in tasks] for latent in latents])


def quick_leakage(latents: Sequence[np.ndarray], covariates: Sequence[Covariate], seed: int) -> np.ndarray:
    """The neighbour probe's table, from a sample if there are many cells."""
    rows = np.random.default_rng(seed).permutation(len(latents[0]))[:SAMPLE]
    return leakage_table(
        [z[rows] for z in latents],
        [replace(each, codes=each.codes[rows]) for each in covariates],
        (),
        "knn",
        seed,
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
    linear = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=1000))
    model = KNeighborsClassifier(NEIGHBOURS, algorithm="brute") if probe == "knn" else linear
    return balanced_accuracy_score(target, cross_val_predict(model, latent, target, cv=FOLDS), adjusted=True)


def _r_squared(latent: np.ndarray, target: np.ndarray, probe: Probe) -> float:
    model = KNeighborsRegressor(NEIGHBOURS, algorithm="brute") if probe == "knn" else LinearRegression()
    return r2_score(target, cross_val_predict(model, latent, target, cv=FOLDS))
