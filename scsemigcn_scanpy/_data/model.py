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


def read_model(adata: AnnData, key: str, tool: str) -> dict[str, Any]:
    """The record that `tl.<tool>` left, with a model that this release can read, less the names of cells."""
    record = slots.result(adata, key, f"tl.{tool}")
    model = record.get("model", {})
    if model.get("format", FORMAT) > FORMAT:
        raise ValueError(
            f"The model has format {model['format']}, and this release reads formats up to {FORMAT}. "
            "Upgrade scsemigcn-scanpy."
        )
    if {"scsemigcn": "network", "grasp": "embedder"}[tool] not in model:
        raise ValueError(f"uns[{key!r}] holds no model. Run tl.{tool} with the default preset.")
    return {name: value for name, value in record.items() if name != "doubtful"}


def read_models(adata: AnnData, annotation_key: str, grasp_key: str) -> list[dict[str, Any]]:
    """The records of the annotation and of GRASP. One that is missing from its usual key is empty."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"The reference must be an AnnData, not {type(adata).__name__}.")
    keys = {"scsemigcn": annotation_key, "grasp": grasp_key}
    records = [
        read_model(adata, key, tool) if key != tool or key in adata.uns else {} for tool, key in keys.items()
    ]
    if not any(records):
        raise KeyError(
            "The reference has no fitted model. Run tl.scsemigcn or tl.grasp on it, or pass their keys."
        )
    return records
