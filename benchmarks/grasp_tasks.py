"""The data of the GRASP benchmark, shared by GRASP's environment and the peers'."""

from __future__ import annotations

from pathlib import Path

import anndata as ad
import numpy as np
import scanpy as sc
from scipy import sparse, special

SETS = ("pancreas_baron_seg", "kang", "baron_human", "cellbench")
UNLABELLED_TYPES = (
    ("pancreas_baron_seg", "delta"),
    ("kang", "CD16 Mono"),
    ("kang", "NK"),
    ("baron_human", "gamma"),
    ("cellbench", "HCC827"),
)
LINEAGES = {
    "T and NK": ("CD4 Memory T", "CD4 Naive T", "CD8 T", "T activated", "NK"),
    "B": ("B", "B Activated"),
    "myeloid": ("CD14 Mono", "CD16 Mono", "DC"),
    "other": ("pDC", "Mk", "Eryth"),
}


def load(data: Path, name: str) -> ad.AnnData:
    """Read a set. `obs["shown"]` has half of each type's labels, `obs["left_out"]` marks a tenth of the cells."""
    adata = ad.read_h5ad(data / f"{name}.h5ad")
    adata.uns.clear()
    adata.obs["shown"] = adata.obs["cell_type"].where(shown_half(adata.obs["cell_type"].to_numpy(str)))
    adata.obs["left_out"] = np.random.default_rng(0).permutation(adata.n_obs) < adata.n_obs // 10
    return adata


def shown_half(types: np.ndarray) -> np.ndarray:
    """Mark half of the cells of each type."""
    rng = np.random.default_rng(0)
    shown = np.zeros(len(types), bool)
    for name in np.unique(types):
        members = np.flatnonzero(types == name)
        shown[rng.choice(members, max(1, round(0.5 * len(members))), replace=False)] = True
    return shown


def logged(adata: ad.AnnData, target_sum: float | None = None) -> ad.AnnData:
    """Return a log-normalised copy."""
    adata = ad.AnnData(adata.X.astype(np.float32), obs=adata.obs.copy(), var=adata.var.copy())
    sc.pp.normalize_total(adata, target_sum=target_sum)
    sc.pp.log1p(adata)
    return adata


def variable(adata: ad.AnnData) -> ad.AnnData:
    """Keep the counts of 2,000 variable genes, so that all decoders are scored on the same genes."""
    if adata.n_vars <= 2000:
        return adata.copy()
    table = sc.pp.highly_variable_genes(logged(adata, 1e4), n_top_genes=2000, inplace=False)
    return adata[:, table["highly_variable"].to_numpy()].copy()


def logged_variable(adata: ad.AnnData, target_sum: float | None = None) -> ad.AnnData:
    """Normalise over all genes, take logs, and keep the variable genes, dense."""
    adata = logged(adata, target_sum)[:, variable(adata).var_names].copy()
    adata.X = adata.X.toarray()
    return adata


def pca(adata: ad.AnnData) -> np.ndarray:
    """Return 50 principal components of the log-normalised variable genes."""
    return sc.pp.pca(logged_variable(adata, 1e4).X, n_comps=50, random_state=0)


def withheld(kang: ad.AnnData) -> ad.AnnData:
    """Deal the cells into three batches that each thin every gene; the treatment moves to `obs["treatment"]`."""
    rng = np.random.default_rng(0)
    batch = rng.permutation(kang.n_obs) % 3
    keep = rng.beta(4, 2, (3, kang.n_vars))
    x = sparse.coo_matrix(kang.X)
    counts = sparse.csr_matrix((rng.binomial(x.data, keep[batch[x.row], x.col]), (x.row, x.col)), x.shape)
    counts.eliminate_zeros()
    obs = kang.obs.assign(treatment=kang.obs["batch"], batch=batch.astype(str))
    return ad.AnnData(counts, obs=obs.astype({"batch": "category"}), var=kang.var)


def lineages(kang: ad.AnnData) -> ad.AnnData:
    """Show only the lineage of the shown cells; `obs["lineage"]` has it for all."""
    kang = kang.copy()
    of_type = {name: lineage for lineage, names in LINEAGES.items() for name in names}
    kang.obs["lineage"] = kang.obs["cell_type"].astype(str).map(of_type).astype("category")
    kang.obs["shown"] = kang.obs["lineage"].where(kang.obs["shown"].notna())
    return kang


def common_types(kang: ad.AnnData) -> list[str]:
    """Name the types with 50 or more cells both treated and not."""
    sizes = kang.obs.groupby(["cell_type", "batch"], observed=False).size().unstack()
    return sizes.index[sizes.min(axis=1) >= 50].tolist()


def without_treated(kang: ad.AnnData, name: str) -> ad.AnnData:
    """Remove the treated cells of one type."""
    return kang[~((kang.obs["cell_type"] == name) & (kang.obs["batch"] == "STIM"))].copy()


def large(data: Path, n_cells: int = 100_000) -> ad.AnnData:
    """Make each cell from a quarter of the counts of four cells of one type, in one of four batches."""
    source = ad.read_h5ad(data / "zheng_sorted.h5ad")
    rng = np.random.default_rng(0)
    codes = source.obs["cell_type"].cat.codes.to_numpy()
    types = rng.choice(codes, n_cells)
    order, sizes = np.argsort(codes, kind="stable"), np.bincount(codes)
    starts = np.cumsum(sizes) - sizes
    chunks = []
    for part in np.array_split(types, max(1, n_cells // 5000)):
        parents = order[starts[part] + rng.integers(sizes[part], size=(4, len(part)))]
        counts = sum(source.X[rows] for rows in parents).tocsr()
        counts.data = rng.binomial(counts.data, 0.25).astype(np.float32)
        counts.eliminate_zeros()
        chunks.append(counts.copy())
    adata = ad.AnnData(sparse.vstack(chunks, format="csr"), var=source.var[[]])
    adata.obs["cell_type"] = source.obs["cell_type"].cat.categories[types].astype("category")
    adata.obs["shown"] = adata.obs["cell_type"].where(rng.random(n_cells) < 0.05)
    adata.obs["batch"] = rng.integers(4, size=n_cells).astype(str)
    return adata


def stratum_means(train: ad.AnnData, test: ad.AnnData) -> np.ndarray:
    """For each test cell, the pooled counts of the training cells of its true type and batch.

    One average cell is added, so that no gene has a rate of zero.
    """
    counts = train.to_df()
    sums = counts.groupby([train.obs["cell_type"], train.obs["batch"]], observed=False).sum()
    strata = list(zip(test.obs["cell_type"], test.obs["batch"], strict=True))
    return sums.loc[strata].to_numpy() + counts.mean().to_numpy() + 1e-3


def deviance(counts: np.ndarray, rates: np.ndarray) -> float:
    """The mean Poisson deviance, once each cell's rates are scaled to its total."""
    means = rates / rates.sum(1, keepdims=True) * counts.sum(1, keepdims=True)
    return float(2 * special.kl_div(counts, means.astype(float)).mean())
