"""Large inputs for the speed benchmark. Their cells share parents, so they measure time and memory only."""

from collections.abc import Iterator
from pathlib import Path

import anndata as ad
import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from benchmarks import tasks

CHUNK = 20_000


def large_file(data: Path, cache: Path, n_cells: int) -> Path:
    """An h5ad in which each cell is four cells of one zheng_sorted type, with a quarter of their counts."""
    path = cache / f"cells_{n_cells}.h5ad"
    if path.exists():
        return path
    parents, truth = tasks.load(data, "zheng_sorted")
    rng = np.random.default_rng(0)
    types = rng.choice(truth, n_cells)
    obs = pd.DataFrame(
        {"label": np.where(tasks.split(types, 0), types, None)}, index=np.arange(n_cells).astype(str)
    )
    obs["200 types"] = obs["label"] + rng.integers(20, size=n_cells).astype(str)
    for count in (2, 100):
        obs[f"{count} batches"] = rng.integers(count, size=n_cells).astype(str)
    partial = path.with_suffix(".partial")
    ad.AnnData(obs=obs.astype("category"), var=parents.var).write_h5ad(partial)
    with h5py.File(partial, "r+") as file:
        chunks = _children(sparse.csr_matrix(parents.X, dtype=np.int64), truth, types, rng)
        ad.io.write_elem(file, "X", next(chunks))
        for chunk in chunks:
            ad.io.sparse_dataset(file["X"]).append(chunk)
    return partial.rename(path)


def _children(
    counts: sparse.csr_matrix, truth: np.ndarray, types: np.ndarray, rng: np.random.Generator
) -> Iterator[sparse.csr_matrix]:
    for start in range(0, len(types), CHUNK):
        wanted = types[start : start + CHUNK]
        parents = np.zeros((len(wanted), 4), int)
        for name in np.unique(wanted):
            parents[wanted == name] = rng.choice(np.flatnonzero(truth == name), ((wanted == name).sum(), 4))
        cells = sum(counts[column] for column in parents.T)
        cells.data = rng.binomial(cells.data, 0.25).astype(np.float32)
        cells.eliminate_zeros()
        yield cells
