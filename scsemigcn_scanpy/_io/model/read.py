"""Finding the models in an AnnData."""

from typing import Any

from anndata import AnnData

from .. import slots
from . import migrate


def read_model(adata: AnnData, key: str, tool: str) -> dict[str, Any]:
    """The record that `tl.<tool>` left, with its model in the current format, less the names of cells."""
    record = slots.result(adata, key, f"tl.{tool}")
    model = migrate.model(record["model"]) if "format" in record.get("model", {}) else {}
    if {"scsemigcn": "labels", "grasp": "grasp"}[tool] not in model:
        raise ValueError(f"uns[{key!r}] holds no model. Run tl.{tool} with the default preset.")
    return {name: value for name, value in record.items() if name not in ("doubtful", "populations")} | {
        "model": model
    }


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
