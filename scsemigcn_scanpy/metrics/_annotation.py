"""How well an annotation agrees with known labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from .._io import report, slots
from .._io.annotation import read_result
from .._io.labels import Unlabeled, read_labels
from .._io.selection import CellSelection, cell_positions


@dataclass(frozen=True, repr=False)
class AnnotationScores:
    """The result of `metrics.annotation`. Its fields can also be read as `scores["accuracy"]`."""

    accuracy: float
    macro_f1: float
    weighted_f1: float
    #: One type against the rest, averaged over types; NaN for a column without probabilities.
    auc: float
    #: The share of the scored cells that have no call.
    unassigned: float
    n_cells: int
    #: For each true type: `precision`, `recall`, `f1`, `auc` and `n_cells`.
    by_type: pd.DataFrame
    #: Cells of each true type (rows) by call (columns); the last column, NaN, is unassigned.
    confusion: pd.DataFrame

    def __getitem__(self, name: str) -> float | pd.DataFrame:
        return vars(self)[name]

    def __repr__(self) -> str:
        return (
            f"accuracy {self.accuracy:.3f}, macro F1 {self.macro_f1:.3f}, weighted F1 {self.weighted_f1:.3f}, "
            f"AUC {self.auc:.3f}; {self.n_cells} cells, {self.unassigned:.1%} unassigned\n{self.by_type.round(3)}"
        )


def annotation(
    adata: AnnData,
    truth_key: str,
    key: str = "scsemigcn",
    *,
    cells: CellSelection = None,
    unlabeled: Unlabeled = None,
) -> AnnotationScores:
    """Score an annotation against known labels. An unassigned cell is an error.

    Parameters
    ----------
    adata
        Annotated cells.
    truth_key
        The column of `obs` with the true types. Cells without one are left out.
    key
        The column of `obs` with the calls, from this package or any other.
    cells
        The cells to score, as names, positions, a mask or a boolean column of `obs`. By default, those that
        were not given their label for training or validation.
    unlabeled
        The values that mean "no label", in place of the usual placeholders.

    Returns
    -------
    `accuracy`, `macro_f1`, `weighted_f1` and `auc`, and the tables `by_type` and `confusion`. Averages are over
    the true types.
    """
    truth = read_labels(adata, truth_key, unlabeled, min_classes=1)
    calls = read_labels(adata, key, unlabeled, min_classes=0)
    scored = (truth.codes >= 0) & (
        _not_given(adata, key, unlabeled)
        if cells is None
        else np.isin(np.arange(adata.n_obs), cell_positions(adata, cells))
    )
    if not scored.any():
        raise ValueError(
            f"No cell is left to score: each lacks a type in obs[{truth_key!r}] or was given its label. "
            "Pass a column with the types of other cells, or cells=."
        )
    present, true = np.unique(truth.codes[scored], return_inverse=True)
    types = truth.classes[present]
    if len(calls.classes) and not truth.classes.isin(calls.classes).any():
        raise ValueError(
            f"obs[{truth_key!r}] ({report.examples(truth.classes, 3)}) and obs[{key!r}] "
            f"({report.examples(calls.classes, 3)}) share no label. Give them the same names."
        )
    names = types.append(calls.classes[~calls.classes.isin(types)])
    called = np.append(names.get_indexer(calls.classes), len(names))[calls.codes[scored]]
    scores = precision_recall_fscore_support(
        true, called, labels=range(len(types)), average=None, zero_division=0
    )
    by_type = pd.DataFrame(
        dict(zip(("precision", "recall", "f1", "n_cells"), scores, strict=True)), index=types
    )
    by_type.insert(3, "auc", _auc(adata, key, scored, true, types))
    counts = np.zeros((len(types), len(names) + 1), int)
    np.add.at(counts, (true, called), 1)
    return AnnotationScores(
        accuracy=float((true == called).mean()),
        macro_f1=float(by_type["f1"].mean()),
        weighted_f1=float(np.average(by_type["f1"], weights=by_type["n_cells"])),
        auc=float(by_type["auc"].mean()),
        unassigned=float((called == len(names)).mean()),
        n_cells=len(true),
        by_type=by_type,
        confusion=pd.DataFrame(counts, index=types, columns=pd.Index([*names, np.nan], dtype=object)),
    )


def _not_given(adata: AnnData, key: str, unlabeled: Unlabeled) -> np.ndarray:
    params = adata.uns.get(key, {}).get("params", {})
    # The doubt marks the cells that had a label at the time, whatever has become of the label column since.
    marked = f"{key}_doubt" in adata.obs.columns
    free = slots.column(adata.obs, f"{key}_doubt").isna().to_numpy() if marked else np.ones(adata.n_obs, bool)
    for name in ("validation_key",) if marked else ("validation_key", "label_key"):
        if params.get(name) in adata.obs.columns:
            free = free & (read_labels(adata, params[name], unlabeled, min_classes=0).codes < 0)
    return free


def _auc(adata: AnnData, key: str, scored: np.ndarray, true: np.ndarray, types: pd.Index) -> np.ndarray:
    """A type that was never labelled has the same probability, 0, in every cell, and so scores 0.5."""
    if f"{key}_proba" not in adata.obsm or "classes" not in adata.uns.get(key, {}) or len(types) < 2:
        return np.full(len(types), np.nan)
    _, classes, proba = read_result(adata, key)
    proba, columns = proba[scored], classes.get_indexer(types)
    return np.array([roc_auc_score(true == i, proba[:, c]) if c >= 0 else 0.5 for i, c in enumerate(columns)])
