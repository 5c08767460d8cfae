"""One timing, in a process of its own: python -m benchmarks.speed_cases CASE FILE RUNS

It prints the seconds of each run, the first with its imports, and the peak memory.
"""

import json
import resource
import sys
import time
from collections.abc import Callable

import anndata as ad
import h5py
import numpy as np

Prepare = Callable[[ad.AnnData], object]


def ours(function: str, *args: object, **options: object) -> Prepare:
    def call(adata: ad.AnnData) -> object:
        import scsemigcn_scanpy as sg

        module, name = function.split(".")
        return getattr(getattr(sg, module), name)(adata, *args, **options)

    return call


def keep_model(adata: ad.AnnData) -> None:
    reference = adata[:5000].to_memory(copy=True)
    ANNOTATE(reference)
    adata.uns["reference"] = ours("get.model")(reference).uns


def map_query(adata: ad.AnnData) -> None:
    ours("tl.map_query", ad.AnnData(uns=adata.uns["reference"]))(adata)


def make_dense(adata: ad.AnnData) -> None:
    adata.X = adata.X.toarray()


def logged(adata: ad.AnnData) -> ad.AnnData:
    import scanpy as sc

    adata = ad.AnnData(adata.X.copy(), obs=adata.obs, var=adata.var)
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    return adata


def scanpy_neighbours(adata: ad.AnnData) -> None:
    import scanpy as sc
    from pynndescent import NNDescent

    adata = logged(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000, subset=True)
    NNDescent(sc.pp.pca(adata.X, n_comps=50), n_neighbors=15, n_jobs=-1)


def celltypist_train(adata: ad.AnnData) -> None:
    import celltypist

    adata.uns["reference"] = celltypist.train(logged(adata[adata.obs["label"].notna()]), "label", n_jobs=-1)


def celltypist_annotate(adata: ad.AnnData) -> None:
    """In parts, because it makes the matrix dense: 100,000 cells at once take over 20 GB."""
    import celltypist

    for start in range(0, adata.n_obs, 20_000):
        celltypist.annotate(logged(adata[start : start + 20_000]), adata.uns["reference"])


ANNOTATE, SIMLR = ours("tl.scsemigcn", "label"), ours("pp.simlr_similarity")
# What is done beforehand, and what is timed.
CASES: dict[str, tuple[list[Prepare], list[Prepare]]] = {
    "scsemigcn": ([], [ANNOTATE]),
    "scsemigcn-backed": ([], [ANNOTATE]),
    "scsemigcn-dask": ([], [ANNOTATE]),
    "scsemigcn-dense": ([make_dense], [ANNOTATE]),
    "scsemigcn-200-types": ([], [ours("tl.scsemigcn", "200 types")]),
    "scsemigcn-2-batches": ([], [ours("tl.scsemigcn", "label", batch_key="2 batches")]),
    "scsemigcn-100-batches": ([], [ours("tl.scsemigcn", "label", batch_key="100 batches")]),
    "scsemigcn-again": ([ANNOTATE], [ANNOTATE]),
    "simlr_similarity": ([], [SIMLR]),
    "network_enhance": ([SIMLR], [ours("pp.network_enhance")]),
    "pseudo_label": ([ANNOTATE], [ours("tl.pseudo_label", "label")]),
    "suggest_cells": ([ANNOTATE], [ours("tl.suggest_cells", 30, "label")]),
    "markers": ([ANNOTATE], [ours("get.markers")]),
    "label_sets": ([ANNOTATE], [ours("get.label_sets")]),
    "map_query": ([keep_model], [map_query]),
    "grasp": ([], [ours("tl.grasp", "2 batches", "label")]),
    "scanpy": ([], [scanpy_neighbours]),
    "celltypist": ([], [celltypist_train, celltypist_annotate]),
    "celltypist-annotate": ([celltypist_train], [celltypist_annotate]),
}


def read(case: str, path: str) -> ad.AnnData:
    if not case.endswith("-dask"):
        return ad.read_h5ad(path, backed="r" if case.endswith("-backed") else None)
    file = h5py.File(path)
    obs, var = (ad.io.read_elem(file[name]) for name in ("obs", "var"))
    return ad.AnnData(ad.experimental.read_elem_lazy(file["X"], chunks=(5000, len(var))), obs=obs, var=var)


def measure(case: str, path: str, runs: int) -> dict[str, object]:
    before, timed = CASES[case]
    adata, seconds = read(case, path), []
    for step in before:
        step(adata)
    prepared = dict(adata.uns)
    for _ in range(runs):
        start = time.perf_counter()
        for step in timed:
            step(adata)
        seconds.append(time.perf_counter() - start)
        # Without their records, the stored graphs are not reused.
        adata.uns = dict(prepared)
        if not before:
            adata.obsp, adata.obsm = {}, {}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"cold s": seconds[0], "warm s": min(seconds[1:], default=np.nan), "peak GB": peak / 1e9}


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1], sys.argv[2], int(sys.argv[3]))))
