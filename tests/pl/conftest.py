import matplotlib.pyplot as plt
import numpy as np
import pytest
import scanpy as sc

import scsemigcn_scanpy as sg


@pytest.fixture(autouse=True)
def _figures():
    plt.switch_backend("agg")
    autoshow = sc.settings.autoshow
    yield
    sc.settings.autoshow = autoshow
    plt.close("all")


@pytest.fixture(scope="package")
def fitted_once():
    """Annotated and split, with long names, a layout of the user's own, two doubtful and five unassigned cells."""
    adata = sg.datasets.simulate(150, 120, n_groups=3, n_batches=2, group_effect=2, labelled=0.15)
    for key in ("cell_type", "label"):
        adata.obs[key] = adata.obs[key].cat.rename_categories("CD4+/CD45RA+ naïve {}".format)
    adata.uns["label_colors"] = ["#ff0000", "#00ff00", "#0000ff"]
    adata.obsm["X_umap"] = np.random.default_rng(0).normal(size=(adata.n_obs, 2)).astype(np.float32)
    sg.tl.scsemigcn(adata, "label", force=True)
    sg.tl.grasp(adata, "batch", "cell_type", max_epochs=2)
    given = adata.obs["label"].notna()
    adata.obs["scsemigcn_doubt"] = np.where(given, np.where(given.cumsum() <= 2, 0.9, 0.1), np.nan)
    adata.obs.loc[adata.obs_names[~given][:5], "scsemigcn"] = np.nan
    sg.pl.latents(adata, method="tsne", max_cells=20, show=False)
    return adata


@pytest.fixture
def drawn(fitted_once):
    return fitted_once.copy()
