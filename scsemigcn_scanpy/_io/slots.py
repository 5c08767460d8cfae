"""Reading and writing the slots of an AnnData."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .model import migrate
from .report import examples


def lookup(mapping: Any, key: str, slot: str) -> Any:
    """`mapping[key]`, or an error that lists what `adata.<slot>` does hold."""
    if key not in mapping:
        raise KeyError(f"{key!r} is not in adata.{slot}, which has: {examples(mapping, 30)}.")
    return mapping[key]


def column(frame: Any, key: str, slot: str = "obs") -> pd.Series:
    """A column of `obs` or `var` in memory, also from anndata's lazy reader."""
    values = lookup(frame, key, slot)
    return values if isinstance(values, pd.Series) else frame[[key]].to_memory()[key]


def result(adata: AnnData, key: str, made_by: str) -> Mapping[str, Any]:
    """The record that an earlier step left in `uns`."""
    record = adata.uns.get(key)
    if not isinstance(record, Mapping) or "params" not in record:
        raise KeyError(f"adata.uns has no result under {key!r}. Run {made_by} first, or pass its key.")
    return record


def representation(adata: AnnData, key: str) -> np.ndarray:
    """`obsm[key]` as finite float32."""
    stored = lookup(adata.obsm, key, "obsm")
    points = np.array(stored.toarray() if sparse.issparse(stored) else stored, dtype=np.float32, order="C")
    if points.ndim != 2 or not points.shape[1]:
        raise ValueError(f"adata.obsm[{key!r}] must be cells by dimensions, not of shape {points.shape}.")
    refuse_non_finite(adata, points.sum(1), f"obsm[{key!r}]")
    return points


def refuse_non_finite(adata: AnnData, row_sums: np.ndarray, slot: str) -> None:
    bad = np.flatnonzero(~np.isfinite(row_sums))
    if bad.size:
        raise ValueError(
            f"adata.{slot} has NaN or infinity in {bad.size} cell(s), first {adata.obs_names[bad[0]]!r}. "
            "Remove those cells or replace the values."
        )


def check_key_added(key: str) -> None:
    """Refuse a key that cannot be saved."""
    if not isinstance(key, str) or not key or "/" in key:
        raise ValueError(f"key_added must be a name without '/', not {key!r}.")


def check_target(adata: AnnData, key: str, usual: str, *, copy: bool) -> None:
    """Refuse an object that cannot be written to, or a key of the user's under which something else is kept."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData, not {type(adata).__name__}.")
    if adata.isbacked and adata.is_view and not copy:
        raise ValueError("A view of a backed AnnData cannot be written to. Pass copy=True.")
    check_key_added(key)
    record = adata.uns.get(key)
    rerun = key == usual or (
        isinstance(record, Mapping) and migrate.graph_record(record).get("tool") == usual
    )
    if not rerun and (key in adata.obs.columns or key in adata.uns or f"X_{key}" in adata.obsm):
        raise ValueError(f"The result would overwrite what adata has under {key!r}. Pass another key_added.")


def refuse_overwriting(writes: Iterable[str], reads: Iterable[object]) -> None:
    if clash := set(writes) & set(reads):
        raise ValueError(f"The result would overwrite its input {examples(clash)}. Pass another key_added.")


def target(adata: AnnData, *, copy: bool) -> AnnData:
    """The object to write results to. Call it last, so that a failure leaves the input as it was."""
    if not copy:
        return adata
    return adata.to_memory(copy=True) if adata.isbacked else adata.copy()


def params(**settings: Any) -> dict[str, Any]:
    """Settings in a form that h5ad and zarr keep; those that are None are left out."""
    return {
        name: np.array(list(value)) if isinstance(value, tuple | list | pd.Series) else value
        for name, value in settings.items()
        if value is not None
    }
