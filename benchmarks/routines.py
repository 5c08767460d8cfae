"""Each hand-written routine beside the libraries' own: python -m benchmarks.routines DATA"""

import argparse
import timeit
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
import torch
from pynndescent import NNDescent
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import NearestNeighbors

import scsemigcn_scanpy as sg
from benchmarks import tasks
from scsemigcn_scanpy._annotate.teacher import RIDGE, logistic_regression
from scsemigcn_scanpy._embed import projection
from scsemigcn_scanpy._linalg import blocks, csr, neighbours
from scsemigcn_scanpy._linalg.run import CPU

# The job, who does it, the call, and how good its result is.
Case = tuple[str, str, Callable[[], object], Callable[[object], float]]


def searches(points: np.ndarray, truth: np.ndarray) -> Iterator[Case]:
    """The 31 nearest among points drawn from a Gaussian for each type. The quality is recall."""
    rng = np.random.default_rng(0)
    for n in (3000, 100_000):
        types = [points[truth == name] for name in np.unique(truth)]
        drawn = [rng.multivariate_normal(x.mean(0), np.cov(x.T), n // len(types)) for x in types]
        x = rng.permutation(np.vstack(drawn)).astype(np.float32)
        exact = NearestNeighbors(n_neighbors=31).fit(x).kneighbors(x[:1000])[1]

        def recall(index: np.ndarray, exact: np.ndarray = exact) -> float:
            return (index[:1000, :, None] == exact[:, None]).any(2).mean()

        job = f"neighbours of {n:,}"
        yield job, "ours", lambda x=x: neighbours.nearest(x, x, 31)[0], recall
        yield (
            job,
            "scikit-learn",
            lambda x=x: NearestNeighbors(n_neighbors=31).fit(x).kneighbors(x)[1],
            recall,
        )
        yield (
            job,
            "pynndescent",
            lambda x=x: NNDescent(x, n_neighbors=31, n_jobs=-1).neighbor_graph[0],
            recall,
        )


def regressions(points: np.ndarray, truth: np.ndarray) -> Iterator[Case]:
    """The teacher's five folds, on a tenth of the cells. The quality is accuracy on all."""
    codes, cells = np.unique(truth, return_inverse=True)[1], np.flatnonzero(tasks.split(truth, 0, 0.1))
    x, folds = (
        np.pad(points, ((0, 0), (0, 1)), constant_values=1),
        np.arange(len(cells)) % 5 != np.arange(5)[:, None],
    )
    given = torch.tensor(folds[:, :, None] * np.eye(codes.max() + 1)[codes[cells]]).float()

    def library() -> np.ndarray:
        model = LogisticRegression(C=1 / RIDGE, fit_intercept=False, max_iter=1000)
        return np.stack([model.fit(x[cells[kept]], codes[cells[kept]]).coef_.T for kept in folds])

    def accuracy(slopes: np.ndarray) -> float:
        return ((x @ slopes).argmax(2) == codes).mean()

    yield (
        "five regressions",
        "ours",
        lambda: logistic_regression(torch.tensor(x[cells]), given, RIDGE).numpy(),
        accuracy,
    )
    yield "five regressions", "scikit-learn", library, accuracy


def products(logs: blocks.Block) -> Iterator[Case]:
    """Expression times 50 columns, and 50 principal components. The quality is the variance that they hold."""
    matrix, columns = csr.to_torch(logs, CPU), torch.ones(logs.shape[1], 50)
    yield "sparse product", "ours", lambda: csr.product(matrix, columns), lambda _: np.nan
    yield "sparse product", "torch", lambda: matrix @ columns, lambda _: np.nan
    mean = torch.tensor(blocks.column_means(logs), dtype=torch.float32)

    def ours() -> np.ndarray:
        arguments = (
            csr.to_torch(logs.T, CPU),
            mean,
            torch.ones(len(mean)),
            50,
            torch.Generator().manual_seed(0),
        )
        return projection._denoised_pca(matrix, *arguments)[0].numpy()

    def variance(axes: np.ndarray) -> float:
        return (logs @ np.linalg.qr(axes)[0]).var(0).sum()

    yield "PCA", "ours", ours, variance
    yield "PCA", "scikit-learn", lambda: PCA(50, random_state=0).fit(logs).components_.T, variance


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the .h5ad files")
    sc.settings.verbosity = "error"
    adata, truth = tasks.load(parser.parse_args().data, "zheng_sorted")
    sg.pp.simlr_similarity(adata)
    points, rows = adata.obsm["X_simlr"], []
    for job, who, call, quality in (
        *products(tasks.logged(adata, "").X),
        *regressions(points, truth),
        *searches(points, truth),
    ):
        # The first call compiles, and warms up.
        score = quality(call())
        rows.append(
            (job, who, min(timeit.repeat(call, number=1, repeat=1 if "100,000" in job else 5)), score)
        )
    table = pd.DataFrame(rows, columns=["job", "by", "seconds", "quality"])
    table["times ours"] = table["seconds"] / table.groupby("job")["seconds"].transform("first")
    print(table.round(3).to_string(index=False))
