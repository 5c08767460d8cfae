"""The measurements of the GRASP benchmark. Each takes the data folder, the peers' cache and a seed."""

from __future__ import annotations

import time
from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
from sklearn.metrics import r2_score
from sklearn.neighbors import NearestNeighbors

import scsemigcn_scanpy as sg
from benchmarks import grasp_tasks as tasks

# A data set or cell type, the name of a figure, and its value.
Rows = Iterator[tuple[str, str, float]]
LEAKS = {
    "batch in z_group": ("z_group", "batch"),
    "type in z_batch": ("z_batch", "cell_type"),
    "batch in z_unknown": ("z_unknown", "batch"),
    "type in z_unknown": ("z_unknown", "cell_type"),
    "batch from z_batch": ("z_batch", "batch"),
    "type from z_group": ("z_group", "cell_type"),
}


def _hidden_scores(adata: ad.AnnData, group_key: str = "cell_type", **options: object) -> pd.DataFrame:
    return sg.metrics.leakage(adata, "batch", group_key, cells=adata.obs["shown"].isna(), **options)


def leakage(data: Path, cache: Path, seed: int, preset: str = "default") -> Rows:
    """Probe the latents of the cells whose label was hidden, and save z_group for the scIB score."""
    for name in tasks.SETS:
        adata = tasks.load(data, name)
        start = time.process_time()
        sg.tl.grasp(adata, "batch", "shown", preset=preset, rng=seed)
        seconds = time.process_time() - start
        path = cache / f"{name}.{preset}-{seed}.npz"
        np.savez(path, z=adata.obsm["z_group"])
        path.with_suffix(".csv").unlink(missing_ok=True)
        for probe in ("knn", "linear"):
            table = _hidden_scores(adata, probe=probe)
            yield from ((name, f"{figure}, {probe}", table.loc[place]) for figure, place in LEAKS.items())
        yield name, "seconds", seconds
        if (peer := cache / f"{name}.scanvi.npz").exists():
            yield name, "seconds, scVI then scANVI", float(np.load(peer)["seconds"])


def note(data: Path, cache: Path, seed: int) -> Rows:
    """The same for the method as first described."""
    return leakage(data, cache, seed, "note")


def peers(data: Path, cache: Path, seed: int) -> Rows:
    """Probe the batch in each peer's embedding."""
    for name in tasks.SETS:
        adata = tasks.load(data, name)
        for peer in ("pca", "harmony", "scvi", "scanvi"):
            if (path := cache / f"{name}.{peer}.npz").exists():
                adata.obsm[peer] = np.load(path)["z"]
                yield (
                    name,
                    f"batch in {peer}",
                    _hidden_scores(adata, latents=peer, rng=seed).loc[peer, "batch"],
                )


def reconstruction(data: Path, cache: Path, seed: int) -> Rows:
    """Poisson deviance for each count of the tenth of the cells that training never saw."""
    for name in tasks.SETS:
        adata = tasks.variable(tasks.load(data, name))
        train, test = adata[~adata.obs["left_out"]].copy(), adata[adata.obs["left_out"]].copy()
        sg.tl.grasp(train, "batch", "shown", rng=seed)
        sg.tl.map_query(test, train)
        rates = {"GRASP": sg.get.expression(test).to_numpy(), "means": tasks.stratum_means(train, test)}
        if (path := cache / f"{name}.scvi.npz").exists():
            rates["scVI"] = np.load(path)["decoded"]
        yield from ((name, method, tasks.deviance(test.X.toarray(), x)) for method, x in rates.items())


def withheld(data: Path, cache: Path, seed: int) -> Rows:
    """Probe a treatment that GRASP was not told about."""
    adata = tasks.withheld(tasks.load(data, "kang"))
    sg.tl.grasp(adata, "batch", "shown", rng=seed)
    adata.obsm["PCA"] = tasks.pca(adata)
    for probe in ("knn", "linear"):
        table = _hidden_scores(
            adata, covariates="treatment", latents=["z_unknown", "z_group", "PCA"], probe=probe
        )
        yield from (("kang", f"{latent}, {probe}", score) for latent, score in table["treatment"].items())


def subtypes(data: Path, cache: Path, seed: int) -> Rows:
    """Probe the types inside each lineage, when GRASP saw only lineages."""
    adata = tasks.lineages(tasks.load(data, "kang"))
    sg.tl.grasp(adata, "batch", "shown", rng=seed)
    adata.obsm["joined"] = np.hstack([adata.obsm["z_group"], adata.obsm["z_unknown"]])
    adata.obsm["PCA"] = tasks.pca(adata)
    table = _hidden_scores(adata, "lineage", covariates="cell_type", latents=["z_group", "joined", "PCA"])
    yield from (("kang", latent, score) for latent, score in table["cell_type"].items())


def counterfactual(data: Path, cache: Path, seed: int) -> Rows:
    """R² of the predicted change in mean log expression, for a type whose treated cells were removed."""
    kang = tasks.load(data, "kang")
    logged = tasks.logged_variable(kang)
    means = logged.to_df().groupby([kang.obs["batch"], kang.obs["cell_type"]], observed=True).mean()
    changes = means.loc["STIM"] - means.loc["CTRL"]
    for name in tasks.common_types(kang):
        train = tasks.without_treated(logged, name)
        sg.tl.grasp(train, "batch", "shown", rng=seed)
        control = train.obs["cell_type"] == name
        before, after = (sg.get.expression(train, batch, cells=control).mean() for batch in ("CTRL", "STIM"))
        predicted = {"GRASP": after - before, "mean shift": changes.drop(name).mean()}
        if (path := cache / f"biolord-{name}.npz").exists():
            predicted["biolord"] = np.load(path)["change"]
        yield from ((name, method, r2_score(changes.loc[name], x)) for method, x in predicted.items())


def unlabelled_type(data: Path, cache: Path, seed: int) -> Rows:
    """Hide every label of one type: the share of its cells' 10 neighbours that are of that type."""
    for name, hidden in tasks.UNLABELLED_TYPES:
        adata = tasks.load(data, name)
        own = (adata.obs["cell_type"] == hidden).to_numpy()
        adata.obs["shown"] = adata.obs["shown"].mask(own)
        sg.tl.grasp(adata, "batch", "shown", rng=seed)
        for latent, points in {"z_group": adata.obsm["z_group"], "PCA": tasks.pca(adata)}.items():
            index = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
            yield hidden, latent, own[index[own]].mean()


def nested(data: Path, cache: Path, seed: int) -> Rows:
    """With samples nested in conditions, the slope of the corrected on the planted log fold changes."""
    adata = sg.datasets.simulate(3000, n_batches=8, n_conditions=2, batch_effect=0.2, labelled=0.5, rng=seed)
    sg.tl.grasp(adata, "batch", "label", "condition", rng=seed)
    planted = adata.varm["condition_effect"][:, 1]
    for name, batch in {"as they are": None, "corrected": "batch_0"}.items():
        means = np.log(sg.get.expression(adata, batch)).groupby(adata.obs["condition"], observed=True).mean()
        yield "simulated", name, np.polyfit(planted, means.loc["treated"] - means.loc["control"], 1)[0]
