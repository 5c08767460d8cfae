"""The leakage probe, against scikit-learn and on latents whose content is known."""

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import scsemigcn_scanpy as sg


@pytest.fixture
def known():
    """The batches differ strongly in composition."""
    random = np.random.default_rng(0)
    group = np.repeat([0, 1], [1600, 800])
    batch = (random.random(2400) < 0.2 + 0.6 * group).astype(int)
    noise, factor = random.normal(size=(2400, 3)), random.normal(size=2400)
    obs = pd.DataFrame({"batch": batch, "group": group, "factor": factor}, index=np.arange(2400).astype(str))
    signals = {"group": 9 * group, "batch": 9 * batch, "faint": batch, "factor": 9 * factor}
    return AnnData(obs=obs, obsm={name: noise + signal[:, None] for name, signal in signals.items()})


@pytest.mark.parametrize("probe", ["knn", "linear"])
def test_each_latent_predicts_only_what_it_holds(known, probe):
    names = ["batch", "group", "factor"]
    table = sg.metrics.leakage(known, "batch", "group", covariates="factor", latents=names, probe=probe)
    assert list(table.index) == list(table.columns) == names
    np.testing.assert_allclose(table, np.eye(3), atol=0.07)


def test_the_neighbour_probe_agrees_with_scikit_learn(known):
    scores, sizes = [], []
    for rows in known.obs.groupby("group").indices.values():
        batch, folds = known.obs["batch"].to_numpy()[rows], StratifiedKFold(5, shuffle=True, random_state=0)
        called = cross_val_predict(KNeighborsClassifier(10), known.obsm["faint"][rows], batch, cv=folds)
        scores.append(balanced_accuracy_score(batch, called, adjusted=True))
        sizes.append(len(rows))
    ours = sg.metrics.leakage(known, "batch", "group", latents="faint").loc["faint", "batch"]
    assert 0.3 < ours < 0.7
    assert ours == pytest.approx(np.average(scores, weights=sizes), abs=0.03)


def test_only_the_chosen_cells_count_and_too_few_give_nan(known):
    known.obs["even"] = np.arange(known.n_obs) % 2 == 0
    known.obsm["batch"][~known.obs["even"]] = 0
    assert sg.metrics.leakage(known, "batch", "group", latents="batch", cells="even").iloc[0, 0] == 1
    assert sg.metrics.leakage(known, "batch", "group", latents="batch", cells=range(20)).isna().all(axis=None)


def test_refusals(known):
    with pytest.raises(KeyError, match=r"Run tl\.grasp"):
        sg.metrics.leakage(known)
    with pytest.raises(KeyError, match="'faint'"):
        sg.metrics.leakage(known, "batch", "group", latents="other")
    with pytest.raises(ValueError, match="'knn', 'linear'"):
        sg.metrics.leakage(known, "batch", "group", latents="batch", probe="forest")
