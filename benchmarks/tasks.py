"""The 13 annotation tasks, and the ways of choosing which cells keep their label."""

from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc

NAMES = ("buettner", "pollen", "cortex", "zeisel", "kolodziejczyk_sub", "usoskin_sub", "pancreas_baron_seg")
NAMES += ("baron_human", "kang", "cellbench", "zheng_sorted", "paul15", "pbmc3k")
LOGGED = ("buettner", "pollen", "pbmc3k", "mibi_tnbc")
SIX = ("pbmc3k", "kang", "zheng_sorted", "baron_human", "cortex", "endocrinogenesis")
REAL_BATCHES = (
    "kolodziejczyk_sub",
    "pancreas_baron_seg",
    "baron_human",
    "kang",
    "cellbench",
    "pancreas_3tech",
)
REAL_BATCHES += (
    "tal1_chimera",
    "kang_full",
    "vangalen_aml",
    "snare_cortex",
    "merfish_hypothalamus",
    "mibi_tnbc",
    "adt_13studies",
)
TRANSFER = ("pancreas_3tech", "kang", "baron_human", "cellbench")
BATCHED = ("pancreas_baron_seg", "kang", "baron_human", "cellbench")


def load(data: Path, name: str) -> tuple[ad.AnnData, np.ndarray]:
    """The cells with nothing but their expression and batch, and apart from them their true types."""
    stored = ad.read_h5ad(data / f"{'cortex' if name == 'zeisel' else name}.h5ad")
    stored = stored[::10].copy() if name == "adt_13studies" else stored
    truth = stored.obs["cell_type_9" if name == "zeisel" else "cell_type"].to_numpy(str)
    return ad.AnnData(stored.X, obs=stored.obs.filter(["batch"]), var=stored.var[[]]), truth


def split(truth: np.ndarray, seed: int, share: float = 0.05) -> np.ndarray:
    """Mark this share of each type, and at least one cell."""
    rng, shown = np.random.default_rng(seed), np.zeros(len(truth), bool)
    for name in np.unique(truth):
        members = np.flatnonzero(truth == name)
        shown[rng.choice(members, max(1, round(share * len(members))), replace=False)] = True
    return shown


def typical(pca: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Mark the 10 cells nearest each type's centre, and at most half of the type."""
    shown = np.zeros(len(truth), bool)
    for name in np.unique(truth):
        members = np.flatnonzero(truth == name)
        order = np.linalg.norm(pca[members] - pca[members].mean(0), axis=1).argsort()
        shown[members[order[: np.clip(len(members) // 2, 1, 10)]]] = True
    return shown


def one_batch(batch: pd.Series, truth: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Mark a tenth of the largest batch, and the other batches' cells of those types."""
    largest, shown = (batch == batch.value_counts().idxmax()).to_numpy(), np.zeros(len(truth), bool)
    shown[largest] = split(truth[largest], seed, 0.1)
    return shown, ~largest & np.isin(truth, truth[shown])


def corrupted(truth: np.ndarray, shown: np.ndarray, seed: int) -> np.ndarray:
    """The labels, with a tenth of the shown ones changed to another type."""
    rng, labels = np.random.default_rng(seed), truth.copy()
    for cell in rng.choice(np.flatnonzero(shown), round(0.1 * shown.sum()), replace=False):
        labels[cell] = rng.choice(np.setdiff1d(truth, truth[cell]))
    return labels


def logged(adata: ad.AnnData, name: str) -> ad.AnnData:
    adata = ad.AnnData(adata.X.astype(np.float32), obs=adata.obs.copy(), var=adata.var.copy())
    if name not in LOGGED:
        sc.pp.normalize_total(adata, target_sum=1e4)
        sc.pp.log1p(adata)
    return adata


def pca(adata: ad.AnnData, name: str, *, scale: bool = True) -> np.ndarray:
    """The usual preprocessing: 50 components of 2,000 variable genes."""
    adata = logged(adata, name)
    sc.pp.highly_variable_genes(adata, n_top_genes=min(2000, adata.n_vars), subset=True)
    if scale:
        sc.pp.scale(adata, max_value=10)
    return sc.pp.pca(adata.X, n_comps=min(50, min(adata.shape) - 1))
