"""`scsemigcn demo`: both methods beside a baseline, on data that needs no download."""

from argparse import Namespace

import pandas as pd
import scanpy as sc
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression

from .. import datasets, metrics, tl

LABELS_PER_TYPE = 3
DRAWS = 5


def demo(_: Namespace) -> None:
    # Warnings about single draws would bury the tables.
    sc.settings.verbosity = "error"
    show_annotation()
    show_grasp()


def show_annotation() -> None:
    adata = sc.datasets.pbmc68k_reduced()
    truth = adata.obs["bulk_labels"]
    print(
        f"1. Annotation of scanpy's pbmc68k_reduced: {adata.n_obs} blood cells of {truth.nunique()} types.\n"
        f"{LABELS_PER_TYPE} cells of each type keep their label, and the others are scored.\n"
        f"Mean of {DRAWS} random draws:\n",
        flush=True,
    )
    components = adata.obsm["X_pca"]
    methods = {"scsemigcn": "scSemiGCN", "baseline": "logistic regression on PCA"}
    rows = []
    for seed in range(DRAWS):
        drawn = truth.groupby(truth, observed=True).sample(LABELS_PER_TYPE, random_state=seed)
        kept = adata.obs_names.isin(drawn.index)
        adata.obs["label"] = truth.where(kept)
        tl.scsemigcn(adata, "label", use_raw=True)
        baseline = LogisticRegression(max_iter=1000).fit(components[kept], truth[kept].to_numpy())
        adata.obs["baseline"] = baseline.predict(components)
        for key, name in methods.items():
            scores = metrics.annotation(adata, "bulk_labels", key, cells=~kept)
            rows.append(
                pd.DataFrame({"accuracy": scores.accuracy, "macro F1": scores.macro_f1}, index=[name])
            )
    _print_table(pd.concat(rows).groupby(level=0, sort=False).mean(), "%.3f")


def show_grasp() -> None:
    adata = datasets.simulate(1200, 500, n_hidden=1, batch_effect=0.7)
    print(
        f"2. GRASP on {adata.n_obs} simulated cells with strong batch effects and "
        f"{adata.obs['label'].count()} labels.\n"
        "It is never told of the factor hidden_0. How well each space predicts\n"
        "each factor, from 0 (chance) to 1 (perfect):\n",
        flush=True,
    )
    tl.grasp(adata, "batch", "label")
    sc.pp.normalize_total(adata)
    adata.obsm["PCA"] = PCA(30, random_state=0).fit_transform(adata.X.log1p().toarray())
    spaces = ["PCA", "z_batch", "z_group", "z_unknown"]
    _print_table(metrics.leakage(adata, "batch", "cell_type", covariates="hidden_0", latents=spaces), "%.2f")
    print("PCA mixes the factors. GRASP aims to give each a latent of its own.")


def _print_table(table: pd.DataFrame, number: str) -> None:
    print(table.to_string(float_format=number, col_space=10), end="\n\n", flush=True)
