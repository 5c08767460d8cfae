"""GRASP's peers and the scIB score. Run in the environment of `requirements-grasp.txt`.

    python -m benchmarks.grasp_peers DATA CACHE {harmony,scvi,biolord,large,scib}

Results go to `.npz` files in CACHE, where `benchmarks.grasp` finds them. A file that exists is not made again.
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import anndata as ad
import numpy as np

from benchmarks import grasp_tasks as tasks


def harmony(data: Path, cache: Path) -> None:
    """Save PCA and its Harmony correction."""
    import harmonypy

    for name in tasks.SETS:
        if not (path := cache / f"{name}.harmony.npz").exists():
            adata = tasks.load(data, name)
            pca = tasks.pca(adata)
            z = np.asarray(harmonypy.run_harmony(pca.astype(float), adata.obs, "batch", verbose=False).Z_corr)
            np.savez(cache / f"{name}.pca.npz", z=pca)
            np.savez(path, z=z if len(z) == adata.n_obs else z.T)


def _scvi_then_scanvi(adata: ad.AnnData, **training: object) -> tuple[object, object, float, float]:
    import scvi

    scvi.settings.seed = 0
    adata.obs["shown"] = adata.obs["shown"].cat.add_categories("hidden").fillna("hidden")
    start = time.process_time()
    scvi.model.SCVI.setup_anndata(adata, batch_key="batch")
    first = scvi.model.SCVI(adata)
    first.train(enable_progress_bar=False, **training)
    middle = time.process_time()
    second = scvi.model.SCANVI.from_scvi_model(first, "hidden", labels_key="shown")
    second.train(enable_progress_bar=False, max_epochs=training.get("max_epochs"))
    return first, second, middle - start, time.process_time() - middle


def scvi(data: Path, cache: Path) -> None:
    """Save both latents at default settings, and scVI's decoding of the tenth of the cells it leaves out."""
    for name in tasks.SETS:
        if not (path := cache / f"{name}.scanvi.npz").exists():
            adata = tasks.variable(tasks.load(data, name))
            out = adata.obs["left_out"].to_numpy()
            split = [np.flatnonzero(~out), np.flatnonzero(out), np.array([], int)]
            first, second, *seconds = _scvi_then_scanvi(
                adata, datasplitter_kwargs={"external_indexing": split}
            )
            decoded = first.get_normalized_expression(indices=split[1], n_samples=25, return_numpy=True)
            np.savez(cache / f"{name}.scvi.npz", z=first.get_latent_representation(), decoded=decoded)
            np.savez(path, z=second.get_latent_representation(), seconds=sum(seconds))


def large(data: Path, cache: Path) -> None:
    """Time one epoch of each on 100,000 cells, and scale to their default 80 and 10 epochs."""
    if not (path := cache / "large.npz").exists():
        *_, first, second = _scvi_then_scanvi(tasks.variable(tasks.large(data)), max_epochs=1)
        np.savez(path, seconds=80 * first + 10 * second)


def biolord(data: Path, cache: Path) -> None:
    """Save the change in mean log expression that biolord predicts for each type whose treated cells it lacks."""
    import biolord
    import scvi

    kang = tasks.logged_variable(tasks.load(data, "kang"))
    for name in tasks.common_types(kang):
        if (path := cache / f"biolord-{name}.npz").exists():
            continue
        scvi.settings.seed = 0
        train = tasks.without_treated(kang, name)
        biolord.Biolord.setup_anndata(train, categorical_attributes_keys=["batch", "cell_type"])
        model = biolord.Biolord(train, n_latent=32)
        model.train(
            max_epochs=100,
            batch_size=256,
            early_stopping=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            logger=False,
        )
        control = train[train.obs["cell_type"] == name].copy()
        treated = control.copy()
        treated.obs["batch"] = train.obs["batch"][train.obs["batch"] == "STIM"].iloc[0]
        before, after = (model.predict(cells)[0].X.mean(axis=0) for cells in (control, treated))
        np.savez(path, change=np.asarray(after - before))


def scib(data: Path, cache: Path) -> None:
    """Score each saved embedding of a set on the cells whose label was hidden."""
    from scib_metrics.benchmark import Benchmarker

    for name in tasks.SETS:
        paths = [
            path for path in sorted(cache.glob(f"{name}.*.npz")) if not path.with_suffix(".csv").exists()
        ]
        if not paths:
            continue
        adata = tasks.load(data, name)
        adata.obsm.update({path.stem: np.load(path)["z"] for path in paths}, unintegrated=tasks.pca(adata))
        hidden = adata[adata.obs["shown"].isna()].copy()
        keys = [path.stem for path in paths]
        bench = Benchmarker(
            hidden,
            "batch",
            "cell_type",
            keys,
            pre_integrated_embedding_obsm_key="unintegrated",
            progress_bar=False,
        )
        bench.benchmark()
        results = bench.get_results(min_max_scale=False)
        for path in paths:
            results.loc[[path.stem]].to_csv(path.with_suffix(".csv"))


if __name__ == "__main__":
    steps = {step.__name__: step for step in (harmony, scvi, biolord, large, scib)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("steps", nargs="+", choices=steps)
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    for step in args.steps:
        steps[step](args.data, args.cache)
