"""The annotation protocols. Each takes a task and a seed, and gives its figures; none if it does not apply."""

import time

import numpy as np
from sklearn.metrics import roc_auc_score

import scsemigcn_scanpy as sg
from benchmarks import tasks
from benchmarks.trial import Trial

Figures = dict[str, float]

DISTINCT = {"cellbench": (), "pancreas_baron_seg": ("ductal",), "cortex": ("oligodendrocytes",)}
TEXTBOOK = {
    "pbmc3k": {"B": ("MS4A1", "CD79A"), "NK": ("NKG7", "GNLY")},
    "baron_human": {"beta": ("INS",), "alpha": ("GCG",), "delta": ("SST",)},
}


def main(trial: Trial, seed: int) -> Figures:
    """5% labels, timed from the raw matrix, beside logistic regression with its preprocessing."""
    trial, shown = trial.fresh(), tasks.split(trial.truth, seed)
    start = time.perf_counter()
    baseline = trial.logistic(shown)
    middle = time.perf_counter()
    calls = trial.annotate(shown)
    seconds = {"seconds": time.perf_counter() - middle, "logistic seconds": middle - start}
    figures = trial.scores(calls, ~shown) | trial.scores(baseline, ~shown, "logistic ")
    return figures | trial.honesty(~shown) | seconds


def one_label(trial: Trial, seed: int) -> Figures:
    """One label for each type."""
    return _beside_logistic(trial, tasks.split(trial.truth, seed, 0))


def typical(trial: Trial, seed: int) -> Figures:
    """The 10 most typical cells of each type. They are the same for every seed, which goes to the method."""
    return _beside_logistic(trial, tasks.typical(trial.pca, trial.truth), rng=seed)


def suggested(trial: Trial, seed: int) -> Figures:
    """Three suggested cells for each type: at once, in three rounds, and that many in each of three rounds."""
    n_types, figures = len(np.unique(trial.truth)), {}
    for name, rounds, each in (("", 1, 3), ("three rounds: ", 3, 1), ("three full rounds: ", 3, 3)):
        shown = np.zeros(len(trial.truth), bool)
        for _ in range(rounds):
            trial.show(shown)
            sg.tl.suggest_cells(trial.adata, each * n_types, "label", rng=seed)
            shown |= trial.adata.obs["suggested"].to_numpy()
        scores = trial.scores(trial.annotate(shown), ~shown) | trial.honesty(~shown)
        figures |= {name + figure: value for figure, value in scores.items()}
    return figures


def one_batch(trial: Trial, seed: int) -> Figures:
    """Labels in the largest batch only, scored on the others."""
    if trial.name not in tasks.BATCHED:
        return {}
    shown, scored = tasks.one_batch(trial.adata.obs["batch"], trial.truth, seed)
    plain = trial.fresh()
    wrong = plain.annotate(shown) != trial.truth
    figures = {"no batch_key: accuracy": 1 - wrong[scored].mean()}
    figures["no batch_key: wrong at over 0.9"] = (wrong & plain.sure())[scored].mean()
    return trial.scores(trial.annotate(shown, batch_key="batch"), scored) | figures


def every_batch(trial: Trial, seed: int) -> Figures:
    """What `batch_key` costs when all batches have labels."""
    if "batch" not in trial.adata.obs:
        return {}
    shown = tasks.split(trial.truth, seed)
    plain = trial.scores(trial.fresh().annotate(shown), ~shown, "no batch_key: ")
    return trial.scores(trial.annotate(shown, batch_key="batch"), ~shown) | plain


def unlabelled_type(trial: Trial, seed: int) -> Figures:
    """Every label of one type hidden, for each type of 20 or more cells in turn."""
    names, sizes = np.unique(trial.truth, return_counts=True)
    found, left = [], []
    for name in names[sizes >= 20]:
        missing = trial.truth == name
        shown = tasks.split(trial.truth, seed) & ~missing
        calls = trial.annotate(shown)
        found.append(roc_auc_score(missing[~shown], trial.column("novelty")[~shown]))
        if trial.name in DISTINCT and name in (DISTINCT[trial.name] or names):
            left.append((calls[missing] == "").mean())
    return {"AUROC": np.mean(found)} | ({"distinct type unassigned": np.mean(left)} if left else {})


def wrong_labels(trial: Trial, seed: int) -> Figures:
    """A tenth of the labels changed at random, in tasks with 50 or more."""
    shown = tasks.split(trial.truth, seed)
    if shown.sum() < 50:
        return {}
    labels = tasks.corrupted(trial.truth, shown, seed)
    lost = trial.accuracy(trial.annotate(shown), ~shown) - trial.accuracy(
        trial.annotate(shown, labels), ~shown
    )
    doubt = roc_auc_score((labels != trial.truth)[shown], trial.column("doubt")[shown])
    return {"accuracy lost": lost, "AUROC of doubt": doubt}


def new_cells(trial: Trial, seed: int) -> Figures:
    """Half of the cells mapped to a model of the other half, beside one run on all with the same labels."""
    if len(trial.truth) < 1000:
        return {}
    known = np.random.default_rng(seed).permutation(len(trial.truth)) % 2 == 0
    reference, query, shown = trial.fresh(known), trial.fresh(~known), np.zeros(len(known), bool)
    shown[known] = tasks.split(reference.truth, seed, 0.1)
    reference.annotate(shown[known])
    sg.tl.map_query(query.adata, sg.get.model(reference.adata))
    figures = {"accuracy": (query.calls() == query.truth).mean(), "unassigned": (query.calls() == "").mean()}
    return figures | {"all cells: accuracy": trial.accuracy(trial.annotate(shown), ~known)}


def markers(trial: Trial, seed: int) -> Figures:
    """The best rank of each type's textbook markers."""
    if trial.name not in TEXTBOOK:
        return {}
    trial.annotate(tasks.split(trial.truth, seed))
    table = sg.get.markers(trial.adata, 1000)
    return {
        " or ".join(genes): 1 + table["names"][table["group"] == name].isin(genes).to_numpy().nonzero()[0][0]
        for name, genes in TEXTBOOK[trial.name].items()
    }


def _beside_logistic(trial: Trial, shown: np.ndarray, **options: object) -> Figures:
    figures = trial.scores(trial.annotate(shown, **options), ~shown) | trial.honesty(~shown)
    return figures | trial.scores(trial.logistic(shown), ~shown, "logistic ")
