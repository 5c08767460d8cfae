"""A type of 27 cells, 3 of them labelled, among many: python -m benchmarks.rare_type"""

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from scipy import sparse

import scsemigcn_scanpy as sg


def simulate(n_cells: int, seed: int) -> ad.AnnData:
    """Poisson counts of 1,000 genes, of which each of ten types moves a tenth. The others have 1% labels."""
    rng = np.random.default_rng(seed)
    rates = rng.lognormal(0, 1, 1000) * np.where(
        rng.random((10, 1000)) < 0.1, rng.lognormal(0, 1.2, (10, 1000)), 1
    )
    types = np.append(np.zeros(27, int), rng.integers(1, 10, n_cells - 27))
    shown = np.where(types == 0, np.arange(n_cells) < 3, rng.random(n_cells) < 0.01)
    means = (rates / rates.sum(1, keepdims=True))[types] * rng.lognormal(np.log(1000), 0.3, (n_cells, 1))
    obs = pd.DataFrame({"type": types, "label": np.where(shown, types, -1)}, np.arange(n_cells).astype(str))
    return ad.AnnData(sparse.csr_matrix(rng.poisson(means).astype(np.float32)), obs)


if __name__ == "__main__":
    sc.settings.verbosity = "error"
    for seed in range(5):
        adata = simulate(55_000, seed)
        sg.tl.scsemigcn(adata, "label")
        hidden = adata.obs.query("label < 0")
        rare, called = hidden["type"] == 0, hidden["scsemigcn"] == 0
        print(f"seed {seed}: recall {called[rare].mean():.2f}, {called[~rare].sum()} false calls")
