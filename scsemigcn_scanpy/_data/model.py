"""What every stored model has: a format number, the genes it reads, and the map to its reduced space."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from . import slots
from .reduction import Reducer

FORMAT = 1


def model_record(reducer: Reducer, genes: pd.Index) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "genes": np.array(genes.astype(str), dtype=object),
        "reducer": reducer.to_arrays(),
    }


def read_models(adata: AnnData, annotation_key: str, grasp_key: str) -> list[dict[str, Any]]:
    """The records of the annotation and of GRASP, without what is about single cells; empty where missing."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"The reference must be an AnnData, not {type(adata).__name__}.")
    records = []
    for key, usual, part in ((annotation_key, "scsemigcn", "network"), (grasp_key, "grasp", "embedder")):
        record = slots.result(adata, key, f"tl.{usual}") if key != usual or key in adata.uns else {}
        model = record.get("model", {})
        if model.get("format", FORMAT) > FORMAT:
            raise ValueError(
                f"The model has format {model['format']}, and this release reads formats up to {FORMAT}. "
                "Upgrade scsemigcn-scanpy."
            )
        if record and part not in model:
            raise ValueError(f"uns[{key!r}] holds no model. Run tl.{usual} with the default preset.")
        records.append({name: value for name, value in record.items() if name != "doubtful"})
    if not any(records):
        raise KeyError(
            "The reference has no fitted model. Run tl.scsemigcn or tl.grasp on it, or pass their keys."
        )
    return records
