"""Fit the open-set model's weights, or test them on other sets: python -m benchmarks.openset DATA {fit,confirm}"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from unittest import mock

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy.optimize import minimize

import scsemigcn_scanpy as sg
from benchmarks import real_labels, tasks
from benchmarks.trial import Trial
from scsemigcn_scanpy._openset import model

# Each trial gives a table with a row for each population.
Tables = Iterator[pd.DataFrame]
# The prior: a known cell counts for this many unknown ones. Some kinds of trial make unknown types rarer or commoner.
KNOWN_WEIGHT, KNOWN_WEIGHTS = 8, {"random": 100, "whole clusters": 3}
FEATURES = "genes"
LINEAGES = {
    "pDC": "pDC",
    "DC": "DC",
    "16": "CD16",
    "FCGR": "CD16",
    "ono": "CD14",
    "NK": "NK",
    "latel": "Mk",
    "Mk": "Mk",
    "Ery": "Ery",
    "B": "B",
}


def load(data: Path, name: str) -> Trial:
    """As counts, with gene names that can be matched between studies and species."""
    adata, truth = tasks.load(data, name)
    adata.X = adata.X.expm1() if name in ("pbmc3k", "pollen") else adata.X.astype(np.float32)
    adata.var_names = adata.var_names.str.upper()
    return Trial("", adata, truth)


def on_axes() -> dict[str, str]:
    """The argument that makes a call use principal components in place of the genes, if this run is of those."""
    return {"use_rep": "X_pca"} if FEATURES == "axes" else {}


def observe(
    kind: str, trial: Trial, call: Callable[..., object], unknown: np.ndarray, known: np.ndarray
) -> pd.DataFrame:
    """The evidence on each population in this call, and its share of the `unknown` and of the `known` cells.

    A known cell that would get the wrong name is left out: it is not of its called type either.
    """
    with mock.patch.object(model, "gather_evidence", wraps=model.gather_evidence) as spy:
        call(force=True, **on_axes())
    codes, right = spy.call_args.args[0].codes, trial.calls() == trial.truth
    table = pd.DataFrame(model.gather_evidence(*spy.call_args.args)).assign(kind=kind)
    for name, cells in {"unknown": unknown, "known": known & right}.items():
        table[name] = np.bincount(codes[codes >= 0], cells[codes >= 0]) / max(cells.sum(), 1)
    return table


def transfer(kind: str, reference: Trial, query: Trial, unknown: np.ndarray, *, joint: bool) -> Tables:
    known = np.isin(query.truth, reference.truth)
    if on_axes():
        pca = tasks.pca(ad.concat([reference.adata, query.adata], index_unique="-"), "")[:, :30]
        reference.adata.obsm["X_pca"], query.adata.obsm["X_pca"] = np.split(pca, [len(reference.truth)])
    if joint:
        both = Trial(
            "",
            ad.concat([reference.adata, query.adata], label="batch", index_unique="-"),
            np.append(reference.truth, query.truth),
        )
        first = np.arange(len(both.truth)) < len(reference.truth)
        yield observe(
            kind,
            both,
            partial(both.annotate, first, batch_key="batch"),
            *(np.pad(x, (first.sum(), 0)) for x in (unknown, known)),
        )
        return
    reference.annotate(np.ones(len(reference.truth), bool), **on_axes())
    rng, types = (
        np.random.default_rng(len(reference.truth)),
        pd.Series(query.truth[known]).value_counts().index,
    )
    parts = [
        (kind, np.ones(len(known), bool)),
        ("few cells", rng.permutation(len(known)) < rng.choice([1, 3, 20])),
    ]
    parts += [
        ("sorted", cells)
        for cells in (unknown, np.isin(query.truth, rng.choice(types[:4], min(1, len(types)))))
        if cells.any()
    ]
    for name, cells in parts:
        part = query.fresh(cells)
        part.adata.obsm = {key: points[cells] for key, points in query.adata.obsm.items()}
        yield observe(
            name,
            part,
            partial(sg.tl.map_query, part.adata, reference.adata),
            unknown[cells],
            known[cells],
        )


def leave_out(kind: str, reference: Trial, query: Trial) -> Tables:
    """Each distinct type in turn, mapped and joint by turns."""
    for i, name in enumerate(np.intersect1d(real_labels._distinct_types(query), reference.truth)):
        if len(set(reference.truth) - {name}) > 1:
            yield from transfer(
                kind, reference.fresh(reference.truth != name), query, query.truth == name, joint=i % 2 == 1
            )


def batches(data: Path, name: str, pairs: tuple[tuple[int, int], ...]) -> Tables:
    trial = load(data, name)
    batch = trial.adata.obs["batch"]
    for pair in pairs:
        yield from leave_out(
            name, *(trial.fresh((batch == batch.value_counts().index[i]).to_numpy()) for i in pair)
        )


def blood(data: Path, *names: str) -> Tables:
    """Between two studies of blood, by lineage."""
    trials = [load(data, name).fresh(slice(None, None, 1 if name == "teaseq" else 2)) for name in names]
    for trial in trials:
        trial.truth = np.array(
            [next((to for part, to in LINEAGES.items() if part in name), "T") for name in trial.truth]
        )
    yield from leave_out(" to ".join(names), *trials)


def other_tissue(data: Path, *names: str) -> Tables:
    """Pancreas and blood are foreign to each other, once the immune cells are out. Human and mouse pancreas are not."""
    trials = [load(data, name) for name in names]
    for trial in trials:
        trial.truth = np.char.lower(trial.truth)
    dropped = ("t_cell", "macrophage", "mast", "ngn3 low ep", "ngn3 high ep", "pre-endocrine")
    reference, query = (trial.fresh(~np.isin(trial.truth, dropped)) for trial in trials)
    unknown = ~np.isin(query.truth, reference.truth)
    for joint in (False, True):
        try:
            yield from transfer(
                "foreign" if unknown.all() else "species", reference, query, unknown, joint=joint
            )
        except ValueError as error:
            # A query that shares too few genes is refused, which is no error of this model.
            if "too little" not in str(error):
                raise


def one_study(data: Path, name: str) -> Tables:
    trial = load(data, name)
    if on_axes():
        trial.adata.obsm["X_pca"] = trial.pca[:, :30]
    truth, none = trial.truth, np.zeros(len(trial.truth), bool)
    if (clusters := real_labels._named_clusters(trial)) is not None:
        shown, labels = clusters
        named = np.isin(truth, labels[shown])
        yield observe(
            "whole clusters", trial, partial(trial.annotate, shown, labels), ~shown & ~named, ~shown & named
        )
    random, splits = tasks.split(truth, 7), [("random", tasks.split(truth, seed)) for seed in range(7, 13)]
    for kind, shown in [
        ("typical", tasks.typical(trial.plain_pca, truth)),
        ("one label", tasks.split(truth, 7, 0)),
        *splits,
    ]:
        yield observe(kind, trial, partial(trial.annotate, shown), none, ~shown)
    for i, hidden in enumerate(real_labels._distinct_types(trial)[::2]):
        shown = (random, tasks.split(truth, 7, 0.01))[i % 2] & (truth != hidden)
        if len(set(truth[shown])) > 1:
            yield observe(
                "unlabelled type",
                trial,
                partial(trial.annotate, shown),
                truth == hidden,
                ~shown & (truth != hidden),
            )


def simulated(_: Path, seed: int) -> Tables:
    """Another simulation is foreign in every gene. Strong hidden factors stretch each type into a gradient."""
    first, second = (sg.datasets.simulate(600, 400, batch_effect=0.2, rng=seed + i) for i in range(2))
    reference, query = (Trial("", x, x.obs["cell_type"].to_numpy(str)) for x in (first, second))
    query.truth = np.char.upper(query.truth)
    for joint in (False, True):
        yield from transfer("foreign", reference.fresh(), query.fresh(), np.ones(600, bool), joint=joint)
    half = np.arange(600) < 400
    yield from transfer(
        "gradients", reference.fresh(half), reference.fresh(~half), np.zeros(200, bool), joint=False
    )


TRIALS = {
    "fit": [
        (batches, "pancreas_3tech", ((0, 1), (0, 2), (1, 0))),
        *((batches, name, ((0, 1), (1, 0))) for name in ("kang", "baron_human")),
        (batches, "cellbench", ((0, 1), (2, 0))),
        *((blood, "pbmc3k", name) for name in ("kang", "teaseq")),
        (blood, "kang", "pbmc3k"),
        *((one_study, name) for name in (*tasks.SIX, "pollen", "usoskin_sub")),
        *((simulated, seed) for seed in (100, 200, 300)),
        (other_tissue, "pbmc3k", "baron_human"),
        (other_tissue, "baron_human", "pbmc3k"),
        (other_tissue, "baron_human", "endocrinogenesis"),
    ],
    "confirm": [
        *(
            (batches, name, ((0, 1), (2, 3)))
            for name in ("vangalen_aml", "snare_cortex", "kang_full", "tal1_chimera")
        ),
        *((batches, name, ((0, 1),)) for name in ("pancreas_baron_seg", "merfish_hypothalamus")),
        *((one_study, name) for name in ("paul15", "teaseq", "osmfish", "atac_marrow")),
        (blood, "teaseq", "pbmc3k"),
        (other_tissue, "zheng_sorted", "pancreas_baron_seg"),
        (other_tissue, "pancreas_3tech", "kang"),
        (other_tissue, "endocrinogenesis", "pancreas_3tech"),
    ],
}


def collect(data: Path, features: str, job: tuple) -> list[pd.DataFrame]:
    global FEATURES
    FEATURES = features
    sc.settings.verbosity = "error"
    warnings.simplefilter("ignore")
    return list(job[0](data, *job[1:]))


def fit(table: pd.DataFrame, start: model.Weights) -> model.Weights:
    """Maximum likelihood, with each kind of trial counting the same."""
    evidence, trials = (
        {name: table[name].to_numpy() for name in table},
        table.groupby("kind")["trial"].transform("nunique"),
    )
    # A foreign tissue has no known cells to lose, and is the costliest to miss.
    unknown = (table["unknown"] / trials * np.where(table["kind"] == "foreign", KNOWN_WEIGHT, 1)).to_numpy()
    known = (table["known"] / trials * table["kind"].map(KNOWN_WEIGHTS).fillna(KNOWN_WEIGHT)).to_numpy()

    def weights(values: np.ndarray) -> model.Weights:
        each = iter(values.tolist())
        return {way: {name: next(each) for name in names} for way, names in start.items()}

    def loss(values: np.ndarray) -> float:
        chance = model.chance_unknown(evidence, weights(values)).clip(1e-4, 1 - 1e-4)
        return (
            -(unknown @ np.log(chance) + known @ np.log1p(-chance)) / (unknown + known).sum()
            + 3e-6 * values @ values
        )

    return weights(minimize(loss, [x for way in start.values() for x in way.values()]).x.round(1))


def error_rates(table: pd.DataFrame, weights: model.Weights) -> pd.DataFrame:
    chance = model.chance_unknown({name: table[name].to_numpy() for name in table}, weights)

    def share(cells: str, marked: np.ndarray) -> pd.Series:
        return (table[cells] * marked).groupby(table["kind"]).sum() / table.groupby("kind")[cells].sum()

    marks = {"unassigned": chance > 0.5, "above 0.1": chance > 0.1}
    return pd.DataFrame(
        {f"{cells} {name}": share(cells, x) for cells in ("unknown", "known") for name, x in marks.items()}
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the .h5ad files")
    parser.add_argument("step", choices=TRIALS)
    parser.add_argument("--features", choices=model.WEIGHTS, default="genes")
    parser.add_argument("--jobs", type=int, default=1, help="processes; give each one thread")
    parser.add_argument("--save", type=Path, help="a .csv for the evidence on each population")
    args = parser.parse_args()
    with ProcessPoolExecutor(args.jobs, get_context("spawn")) as pool:
        tables = [
            each
            for part in pool.map(partial(collect, args.data, args.features), TRIALS[args.step])
            for each in part
        ]
    table = pd.concat([each.assign(trial=i) for i, each in enumerate(tables)], ignore_index=True)
    if args.save:
        table.to_csv(args.save, index=False)
    weights = model.WEIGHTS[args.features]
    print(
        f"{len(tables)} trials, with the package's weights:",
        error_rates(table, weights).round(3).to_string(),
        sep="\n",
    )
    if args.step == "fit":
        weights = fit(table, weights)
        print(f"Fitted: {weights}", error_rates(table, weights).round(3).to_string(), sep="\n")
