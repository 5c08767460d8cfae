"""Labels and samples as people have them. Each protocol takes a task and a seed, as those of `protocols` do."""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

import scsemigcn_scanpy as sg
from benchmarks import tasks
from benchmarks.protocols import Figures
from benchmarks.trial import Trial


def missing_type(trial: Trial, seed: int) -> Figures:
    """The largest batch, less one distinct type, is a labelled reference for the second largest."""
    batch = trial.adata.obs["batch"]
    first, second = ((batch == name).to_numpy() for name in batch.value_counts().index[:2])
    query, rows = trial.fresh(second), []
    for name in _distinct_types(query):
        kept = first & (trial.truth != name)
        reference, joint = trial.fresh(kept), trial.fresh(kept | second)
        reference.annotate(np.ones(kept.sum(), bool), rng=seed)
        sg.tl.map_query(query.adata, sg.get.model(reference.adata), rng=seed)
        joint.annotate(kept[kept | second], batch_key="batch", rng=seed)
        missing, known, row = query.truth == name, np.isin(query.truth, reference.truth), {}
        for mode, run, cells in (("mapped", query, slice(None)), ("joint", joint, second[kept | second])):
            calls, sure = run.calls()[cells], run.sure()[cells]
            figures = {"sure": sure[missing], "unassigned": calls[missing] == ""}
            figures |= {"known unassigned": calls[known] == "", "known sure": sure[known]}
            figures["known right"] = (calls == query.truth)[known]
            row |= {f"{mode}: {figure}": cells.mean() for figure, cells in figures.items()}
        rows.append(row)
    return pd.DataFrame(rows).mean().to_dict()


def sorted_samples(trial: Trial, seed: int) -> Figures:
    """5% labels: no batches; the two largest types as a sample each; and a sample for each type."""
    shown, largest = tasks.split(trial.truth, seed), pd.Series(trial.truth).value_counts().index[:2]
    figures = {"no batch_key": trial.accuracy(trial.fresh().annotate(shown), ~shown)}
    for name, samples in {
        "three samples": np.where(np.isin(trial.truth, largest), trial.truth, ""),
        "each type": trial.truth,
    }.items():
        run = trial.fresh()
        run.adata.obs["sample"] = pd.factorize(samples)[0]
        figures[name] = trial.accuracy(run.annotate(shown, batch_key="sample"), ~shown)
    return figures


def lopsided(trial: Trial, seed: int) -> Figures:
    """Three labels for each type, and then half of the largest type as well."""
    rng, few = np.random.default_rng(seed), np.zeros(len(trial.truth), bool)
    for name in np.unique(trial.truth):
        few[rng.permutation(np.flatnonzero(trial.truth == name))[:3]] = True
    largest = trial.truth == pd.Series(trial.truth).value_counts().idxmax()
    many = few.copy()
    many[rng.choice(np.flatnonzero(largest), largest.sum() // 2, replace=False)] = True
    before, after = trial.annotate(few), trial.annotate(many)
    figures = {
        "others, before": trial.accuracy(before, ~few & ~largest),
        "others, after": trial.accuracy(after, ~many & ~largest),
    }
    return figures | {
        "all, before": trial.accuracy(before, ~many),
        "all, after": trial.accuracy(after, ~many),
    }


def whole_clusters(trial: Trial, seed: int) -> Figures:
    """Only the four largest Leiden clusters that are 90% one type, and differ in type, are named."""
    if (clusters := _named_clusters(trial)) is None:
        return {}
    shown, labels = clusters
    named = np.isin(trial.truth, labels[shown])
    batch_key = "batch" if "batch" in trial.adata.obs else None
    calls = trial.annotate(shown, labels, batch_key=batch_key, rng=seed)
    figures = {
        "unnamed types sure": trial.sure()[~shown & ~named].mean(),
        "unassigned": (calls == "")[~shown & ~named].mean(),
    }
    return figures | {"named types right": trial.accuracy(calls, ~shown & named)}


def _distinct_types(query: Trial) -> list[str]:
    """Those of 20 or more cells, 85% of whose 15 neighbours are of the type."""
    index = NearestNeighbors(n_neighbors=15).fit(query.plain_pca[:, :30]).kneighbors(return_distance=False)
    purity = pd.Series((query.truth[index] == query.truth[:, None]).mean(1)).groupby(query.truth)
    return purity.size().index[(purity.size() >= 20) & (purity.mean() >= 0.85)].tolist()


def _named_clusters(trial: Trial) -> tuple[np.ndarray, np.ndarray] | None:
    """Marks the cells of those clusters, and gives each cell its cluster's name."""
    table = pd.crosstab(trial.leiden, trial.truth)
    pure = table[table.max(axis=1) >= 0.9 * table.sum(axis=1)]
    names = (
        pure.loc[pure.sum(axis=1).sort_values(ascending=False, kind="stable").index]
        .idxmax(axis=1)
        .drop_duplicates()[:4]
    )
    return (
        (np.isin(trial.leiden, names.index), names.reindex(trial.leiden).to_numpy())
        if len(names) > 1
        else None
    )
