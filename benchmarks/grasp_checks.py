"""The measurements of the GRASP benchmark. Each takes the data folder, the peers' cache and a seed."""

from __future__ import annotations

import resource
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from unittest import mock

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from sklearn.metrics import r2_score, silhouette_samples
from sklearn.neighbors import NearestNeighbors

import scsemigcn_scanpy as sg
from benchmarks import grasp_tasks as tasks
from scsemigcn_scanpy._grasp import fit
from scsemigcn_scanpy._grasp.model import Embedder
from scsemigcn_scanpy._grasp.settings import PRESETS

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
NOTE_WIRING = {"swap_graphs": True}
COSINE = {"alignment": "cosine", "alignment_weight": 1.0}
ABLATIONS = {
    "note's wiring": NOTE_WIRING,
    "cosine loss": COSINE,
    "encoder on genes": {},
    "no matching": {"match": False},
    "no matching, note's wiring": {"match": False, **NOTE_WIRING},
    "no matching, cosine loss": {"match": False, **COSINE},
}


def _hidden_scores(adata: ad.AnnData, group_key: str = "cell_type", **options: object) -> pd.DataFrame:
    return sg.metrics.leakage(adata, "batch", group_key, cells=adata.obs["shown"].isna(), **options)


def _leaks(adata: ad.AnnData, probe: str) -> dict[str, float]:
    table = _hidden_scores(adata, probe=probe)
    return {figure: table.loc[place] for figure, place in LEAKS.items()}


def _timed(function: Callable[..., object], *args: object, **options: object) -> float:
    start = time.process_time()
    function(*args, **options)
    return time.process_time() - start


def leakage(data: Path, cache: Path, seed: int, preset: str = "default") -> Rows:
    """Probe the latents of the cells whose label was hidden, and save z_group for the scIB score."""
    for name in tasks.SETS:
        adata = tasks.load(data, name)
        yield name, "seconds", _timed(sg.tl.grasp, adata, "batch", "shown", preset=preset, rng=seed)
        if (peer := cache / f"{name}.scanvi.npz").exists():
            yield name, "seconds, scVI then scANVI", float(np.load(peer)["seconds"])
        path = cache / f"{name}.{preset}-{seed}.npz"
        np.savez(path, z=adata.obsm["z_group"])
        path.with_suffix(".csv").unlink(missing_ok=True)
        for probe in ("knn", "linear"):
            yield from ((name, f"{figure}, {probe}", x) for figure, x in _leaks(adata, probe).items())


def note(data: Path, cache: Path, seed: int) -> Rows:
    """The same for the method as first described."""
    return leakage(data, cache, seed, "note")


def new_cells(data: Path, cache: Path, seed: int) -> Rows:
    """Probe cells that neither training nor matching saw: fit on the shown half, and map the other."""
    for name in tasks.SETS:
        adata = tasks.load(data, name)
        reference, query = (adata[adata.obs["shown"].isna() == hidden].copy() for hidden in (False, True))
        sg.tl.grasp(reference, "batch", "shown", rng=seed)
        sg.tl.map_query(query, reference)
        yield from ((name, figure, x) for figure, x in _leaks(query, "knn").items())


def ablation(data: Path, cache: Path, seed: int) -> Rows:
    """Mean leakage over the sets, with single departures from the method as first described undone."""
    for variant, changes in ABLATIONS.items():
        scores = []
        for name in tasks.SETS:
            adata = tasks.load(data, name)
            genes = _encoding_genes(adata) if variant == "encoder on genes" else nullcontext()
            with mock.patch.dict(PRESETS, default=replace(PRESETS["default"], **changes)), genes:
                seconds = _timed(sg.tl.grasp, adata, "batch", "shown", rng=seed)
            scores.append({**_leaks(adata, "knn"), "seconds": seconds})
        yield from ((figure, variant, x) for figure, x in pd.DataFrame(scores).mean().items())


@contextmanager
def _encoding_genes(adata: ad.AnnData) -> Iterator[None]:
    """Hand the networks 2,000 scaled genes in place of the reduced cells. Labels and graphs are as usual."""
    genes = sc.pp.scale(tasks.logged_variable(adata, 1e4).X, max_value=10).astype(np.float32)
    fit_on, embed = fit.fit, Embedder.__call__
    with (
        mock.patch.object(fit, "fit", lambda cells, *rest: fit_on(replace(cells, reduced=genes), *rest)),
        mock.patch.object(Embedder, "__call__", lambda self, _, run: embed(self, genes, run)),
    ):
        yield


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


def counterfactual(data: Path, cache: Path, seed: int, preset: str = "default") -> Rows:
    """R² of the predicted change in mean log expression, for a type whose treated cells were removed."""
    kang = tasks.load(data, "kang")
    logged = tasks.logged_variable(kang)
    means = logged.to_df().groupby([kang.obs["batch"], kang.obs["cell_type"]], observed=True).mean()
    changes = means.loc["STIM"] - means.loc["CTRL"]
    for name in tasks.common_types(kang):
        train = tasks.without_treated(logged, name)
        sg.tl.grasp(train, "batch", "shown", preset=preset, rng=seed)
        control = train.obs["cell_type"] == name
        before, after = (sg.get.expression(train, batch, cells=control).mean() for batch in ("CTRL", "STIM"))
        predicted = {"GRASP": after - before, "mean shift": changes.drop(name).mean()}
        if (path := cache / f"biolord-{name}.npz").exists():
            predicted["biolord"] = np.load(path)["change"]
        yield from ((name, method, r2_score(changes.loc[name], x)) for method, x in predicted.items())


def note_counterfactual(data: Path, cache: Path, seed: int) -> Rows:
    """The same for the method as first described."""
    return counterfactual(data, cache, seed, "note")


def unlabelled_type(data: Path, cache: Path, seed: int) -> Rows:
    """Hide every label of one type: the share of its cells' 10 neighbours that are of it, and its silhouette."""
    for name, hidden in tasks.UNLABELLED_TYPES:
        adata = tasks.load(data, name)
        own = (adata.obs["cell_type"] == hidden).to_numpy()
        adata.obs["shown"] = adata.obs["shown"].mask(own)
        sg.tl.grasp(adata, "batch", "shown", rng=seed)
        for latent, points in {"z_group": adata.obsm["z_group"], "PCA": tasks.pca(adata)}.items():
            index = NearestNeighbors(n_neighbors=10).fit(points).kneighbors(return_distance=False)
            yield hidden, f"{latent}, neighbours", own[index[own]].mean()
            yield (
                hidden,
                f"{latent}, silhouette",
                silhouette_samples(points, adata.obs["cell_type"])[own].mean(),
            )


def nested(data: Path, cache: Path, seed: int) -> Rows:
    """With samples nested in conditions, the slope of the corrected on the planted log fold changes."""
    adata = sg.datasets.simulate(3000, n_batches=8, n_conditions=2, batch_effect=0.2, labelled=0.5, rng=seed)
    sg.tl.grasp(adata, "batch", "label", "condition", rng=seed)
    planted = adata.varm["condition_effect"][:, 1]
    for name, batch in {"as they are": None, "corrected": "batch_0"}.items():
        means = np.log(sg.get.expression(adata, batch)).groupby(adata.obs["condition"], observed=True).mean()
        yield "simulated", name, np.polyfit(planted, means.loc["treated"] - means.loc["control"], 1)[0]


def large(data: Path, cache: Path, seed: int) -> Rows:
    """Time and memory for 100,000 cells. The peak is that of the process, so run this check alone."""
    adata = tasks.large(data)
    yield "100,000 cells", "seconds", _timed(sg.tl.grasp, adata, "batch", "shown", rng=seed)
    unit = 1 if sys.platform == "darwin" else 1024
    yield "100,000 cells", "peak GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e9
    if (path := cache / "large.npz").exists():
        yield "100,000 cells", "seconds, scVI then scANVI", float(np.load(path)["seconds"])


def graphs(data: Path, cache: Path, seed: int) -> Rows:
    """Seconds of `pp.attribute_graphs` for simulated cells that all have a label."""
    for n_cells in (25_000, 100_000):
        for n_batches in (2, 100):
            adata = sg.datasets.simulate(n_cells, 300, n_groups=10, n_batches=n_batches, rng=seed)
            seconds = _timed(sg.pp.attribute_graphs, adata, "batch", "cell_type")
            yield f"{n_cells:,} cells", f"{n_batches} batches", seconds
