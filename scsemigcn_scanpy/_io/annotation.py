"""Where an annotation is kept."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._annotate.calls import Calls
from .._annotate.pipeline import Annotation
from .._openset.assess import Assessment
from . import report, slots
from .labels import Labels

# A label is reported when it is more likely wrong than right.
DOUBTFUL = 0.5


def check_target(adata: AnnData, key: str, reads: Sequence[object], *, copy: bool) -> None:
    columns = (f"{key}_{name}" for name in ("confidence", "novelty", "population", "doubt", "proba"))
    slots.refuse_overwriting([key, f"X_{key}", *columns], reads)
    slots.check_target(adata, key, "scsemigcn", copy=copy)


def fitted_record(
    adata: AnnData, labels: Labels, result: Annotation, params: dict[str, Any]
) -> dict[str, Any]:
    cells = np.flatnonzero(result.doubt > DOUBTFUL)
    cells = cells[np.argsort(-result.doubt[cells], kind="stable")]
    classes = np.array(labels.classes)
    doubtful = {
        "cell": np.array(adata.obs_names[cells], dtype=object),
        "label": classes[labels.codes[cells]],
        "likeliest": classes[result.likeliest[cells]],
        "doubt": result.doubt[cells],
    }
    if len(cells):
        report.warning(
            f"{len(cells)} label(s) disagree with the others, such as that of {doubtful['cell'][0]!r}. They are "
            "kept, count less, and are listed under 'doubtful' in the result's record in uns."
        )
    return {
        "params": params,
        "classes": classes,
        "doubtful": pd.DataFrame(doubtful),
        "held_out": result.held_out,
        **slots.params(**vars(result.history)),
    }


def write_calls(
    adata: AnnData,
    key: str,
    record: Mapping[str, Any],
    labels: Labels,
    calls: Calls,
    doubt: np.ndarray,
    genes: np.ndarray | None,
) -> None:
    """Store the calls. Cells with a label in `labels` keep it."""
    given = np.flatnonzero(labels.codes >= 0)
    proba = calls.proba
    proba[given] = 0
    proba[given, labels.codes[given]] = 1
    known = np.where(labels.codes >= 0, 1, 1 - calls.openset.novelty)
    unassigned = calls.openset.unassigned & (labels.codes < 0) & (not record["params"]["force"])
    if unassigned.any():
        report.warning(
            f"{unassigned.sum()} cells are empty or unlike every labelled type, and are left unassigned. "
            "get.unassigned describes them, tl.suggest_cells picks some to label, "
            "and force=True gives them the nearest type."
        )
    labels.write(adata, key, np.where(unassigned, -1, proba.argmax(1)))
    adata.obs[f"{key}_confidence"] = proba.max(1) * known
    adata.obs[f"{key}_novelty"] = calls.openset.novelty
    table = _population_table(calls.openset, genes)
    adata.obs[f"{key}_population"] = pd.Categorical.from_codes(
        np.where(labels.codes < 0, calls.openset.population, -1), table.index
    )
    adata.obs[f"{key}_doubt"] = doubt
    adata.obsm[f"{key}_proba"] = proba
    adata.obsm[f"X_{key}"] = calls.hidden
    adata.uns[key] = {**record, "populations": table, "tool": "scsemigcn"}


def _population_table(openset: Assessment, genes: np.ndarray | None) -> pd.DataFrame:
    """The genes that set each unassigned population apart, as text."""
    lists = {"genes": openset.gained, "lacks": openset.lost}
    columns = {
        name: np.array(["" if genes is None else ", ".join(genes[row]) for row in rows], object)
        for name, rows in lists.items()
    }
    return pd.DataFrame(
        columns, pd.Index([f"unassigned {i + 1}" for i in range(len(openset.gained))], dtype=object)
    )


def read_result(adata: AnnData, key: str) -> tuple[Mapping[str, Any], pd.Index, np.ndarray]:
    """The record of an annotation, its classes, and each cell's probabilities."""
    record = slots.result(adata, key, "tl.scsemigcn")
    proba = np.asarray(slots.lookup(adata.obsm, f"{key}_proba", "obsm"))
    classes = pd.Index(list(record["classes"]))
    pairs = pd.crosstab(proba.argmax(1), np.asarray(slots.column(adata.obs, key), dtype=object))
    # A type that the user has renamed in the calls goes by its new name.
    usual = {column: row.idxmax() for column, row in pairs.iterrows() if row.idxmax() not in classes}
    renamed = pd.Index([name if name in pairs else usual.get(i, name) for i, name in enumerate(classes)])
    classes = renamed if renamed.is_unique else classes
    known = pairs.reindex(index=range(len(classes)), columns=classes, fill_value=0).to_numpy()
    if known.trace() < 0.8 * known.sum():
        raise ValueError(
            f"obs[{key!r}] no longer agrees with its probabilities, as when several runs are concatenated. "
            "Run tl.scsemigcn again."
        )
    return record, classes, proba
