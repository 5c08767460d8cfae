"""The paper's experiments: its settings, the ablation, the share of labels, and alpha and K."""

from unittest.mock import patch

import numpy as np
import scanpy as sc
import torch

import scsemigcn_scanpy as sg
from benchmarks import tasks
from benchmarks.protocols import Figures
from benchmarks.trial import Trial
from scsemigcn_scanpy._annotate.pseudo_labels import pseudo_label
from scsemigcn_scanpy._annotate.supervision import Supervision
from scsemigcn_scanpy._graph.enhance import Enhanced, EnhanceSettings
from scsemigcn_scanpy._linalg import neighbours
from scsemigcn_scanpy._linalg.run import CPU, Run


def paper(trial: Trial, seed: int) -> Figures:
    """The paper preset. Half of the unlabelled cells validate, and the other half are scored."""
    if trial.name not in tasks.NAMES[:6]:
        return {}
    shown = tasks.split(trial.truth, seed)
    validation = ~shown & (np.random.default_rng(seed).permutation(len(shown)) % 2 == 0)
    trial.show(validation, key="validation")
    genes = None
    if trial.name in ("cortex", "zeisel"):
        found = sc.pp.highly_variable_genes(
            tasks.logged(trial.adata, trial.name), n_top_genes=2000, inplace=False
        )
        genes = found["highly_variable"].to_numpy()
    calls = trial.annotate(shown, preset="paper", validation_key="validation", mask_var=genes)
    return trial.scores(calls, ~shown & ~validation)


def ablation(trial: Trial, seed: int, share: float = 0.05) -> Figures:
    """Each stage left out in turn."""
    shown, adata = tasks.split(trial.truth, seed, share), trial.adata
    calls = {"all stages": trial.annotate(shown)}
    sg.tl.pseudo_label(adata, "label")
    if "neighbors" not in adata.uns:
        sc.pp.neighbors(adata, n_neighbors=21, use_rep="X_simlr", transformer="sklearn")
    calls |= {"vote alone": trial.calls("pseudo_label"), "no GCN": _soft_pseudo_labels(trial)}
    calls["no SIMLR"] = trial.annotate(shown, neighbors_key="neighbors")
    calls["no enhancement"] = trial.annotate(shown, enhance=False)
    calls["no refinement"] = trial.annotate(shown, refine=False)
    return {k: v for name, x in calls.items() for k, v in trial.scores(x, ~shown, f"{name}: ").items()}


def ablation_many_labels(trial: Trial, seed: int) -> Figures:
    """The same with 30% labels."""
    return ablation(trial, seed, 0.3)


def label_share(trial: Trial, seed: int) -> Figures:
    """Accuracy from 1% to 45% labels."""
    figures = {}
    for share in (0.01, 0.02, 0.05, 0.15, 0.25, 0.45):
        shown = tasks.split(trial.truth, seed, share)
        figures[f"{share:.0%}"] = trial.accuracy(trial.annotate(shown), ~shown)
        figures[f"logistic {share:.0%}"] = trial.accuracy(trial.logistic(shown), ~shown)
    return figures


def sensitivity(trial: Trial, seed: int) -> Figures:
    """Accuracy by alpha and K."""
    shown = tasks.split(trial.truth, seed)
    grid = [{"alpha": alpha} for alpha in (0.1, 0.5, 0.9)] + [{"n_neighbors": k} for k in (5, 10, 40)]
    return {str(options): trial.accuracy(trial.annotate(shown, **options), ~shown) for options in grid}


def approximate(trial: Trial, seed: int) -> Figures:
    """The search for large data, forced on the tasks with lists so short that it reads a fifth of the cells."""
    if len(trial.truth) < 1000:
        return {}
    shown = tasks.split(trial.truth, seed)
    with patch.multiple(neighbours, EXACT_POINTS=1000, LIST_SIZE=len(shown) // (5 * neighbours.PROBES)):
        figures = {"approximate": trial.accuracy(trial.fresh().annotate(shown), ~shown)}
    return figures | {"exact": trial.accuracy(trial.annotate(shown), ~shown)}


def _soft_pseudo_labels(trial: Trial) -> np.ndarray:
    """What the network is trained towards, taken as the result."""
    labels, points = trial.adata.obs["label"].cat, torch.tensor(trial.adata.obsm["X_simlr"])
    operator = Enhanced.of(trial.adata.obsp["simlr_connectivities"], EnhanceSettings(), CPU)
    given = Supervision.from_codes(labels.codes.to_numpy(np.int64))
    pseudo = pseudo_label(points, operator(points), given, Run())
    return labels.categories.to_numpy(str)[pseudo.proba.argmax(1).numpy()]
