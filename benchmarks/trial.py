"""One task, and the methods that are run on it."""

from dataclasses import dataclass
from functools import cached_property

import anndata as ad
import numpy as np
import pandas as pd
import scanpy as sc
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

import scsemigcn_scanpy as sg
from benchmarks import tasks


@dataclass
class Trial:
    """`adata` keeps its graph from run to run, as a user's would. It never holds the hidden labels."""

    name: str
    adata: ad.AnnData
    truth: np.ndarray

    @cached_property
    def pca(self) -> np.ndarray:
        return tasks.pca(self.adata, self.name)

    @cached_property
    def plain_pca(self) -> np.ndarray:
        return tasks.pca(self.adata, self.name, scale=False)

    @cached_property
    def leiden(self) -> np.ndarray:
        cells = ad.AnnData(self.plain_pca[:, :30])
        sc.pp.neighbors(cells, n_pcs=0, transformer="sklearn")
        sc.tl.leiden(cells, flavor="igraph", n_iterations=2)
        return cells.obs["leiden"].to_numpy(str)

    def fresh(self, cells: np.ndarray | slice = slice(None)) -> "Trial":
        obs = self.adata.obs.filter(["batch"]).iloc[cells]
        return Trial(
            self.name, ad.AnnData(self.adata.X[cells], obs=obs, var=self.adata.var), self.truth[cells]
        )

    def show(self, shown: np.ndarray, labels: np.ndarray | None = None, key: str = "label") -> None:
        self.adata.obs[key] = pd.Categorical(np.where(shown, self.truth if labels is None else labels, None))

    def annotate(self, shown: np.ndarray, labels: np.ndarray | None = None, **options: object) -> np.ndarray:
        self.show(shown, labels)
        sg.tl.scsemigcn(self.adata, "label", **options)
        return self.calls()

    def calls(self, key: str = "scsemigcn") -> np.ndarray:
        """With "" for an unassigned cell."""
        return self.adata.obs[key].astype(object).fillna("").to_numpy(str)

    def column(self, name: str) -> np.ndarray:
        return self.adata.obs[f"scsemigcn_{name}"].to_numpy()

    def sure(self) -> np.ndarray:
        return (self.column("confidence") > 0.9) & (self.calls() != "")

    def logistic(self, shown: np.ndarray) -> np.ndarray:
        model = LogisticRegression(class_weight="balanced", max_iter=1000)
        return model.fit(self.pca[shown], self.truth[shown]).predict(self.pca)

    def accuracy(self, calls: np.ndarray, scored: np.ndarray) -> float:
        return float((calls == self.truth)[scored].mean())

    def scores(self, calls: np.ndarray, scored: np.ndarray, prefix: str = "") -> dict[str, float]:
        truth = self.truth[scored]
        f1 = f1_score(truth, calls[scored], labels=np.unique(truth), average="macro")
        return {f"{prefix}accuracy": self.accuracy(calls, scored), f"{prefix}macro-F1": f1}

    def honesty(self, scored: np.ndarray) -> dict[str, float]:
        """Of the last run: calibration in 10 equal bins, cells unassigned, and with 100 labels the 90% sets."""
        calls = self.calls()[scored]
        gaps = self.column("confidence")[scored] - (calls == self.truth[scored])
        bins = np.array_split(gaps[np.argsort(self.column("confidence")[scored], kind="stable")], 10)
        figures = {"calibration error": sum(abs(part.sum()) for part in bins) / len(gaps)}
        figures["unassigned"] = (calls == "").mean()
        if self.adata.obs["label"].count() >= 100:
            sets = sg.get.label_sets(self.adata, 0.9)[scored].iloc[:, :-1]
            figures["coverage"] = (
                (sets & (sets.columns.to_numpy(str) == self.truth[scored, None])).any(axis=1).mean()
            )
            figures["set size"] = sets.sum(axis=1).mean()
        return figures
