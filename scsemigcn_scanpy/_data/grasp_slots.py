"""Where GRASP's results are kept, and choosing cells and genes from them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from . import report, slots


def latent_keys(params: Mapping[str, Any]) -> dict[str, str]:
    """The key in `obsm` of each latent of the run that recorded `params`."""
    names = ("mix", "batch", "group", *(("condition",) if "condition_key" in params else ()), "unknown")
    return {name: f"{params['prefix']}_{name}" for name in names}


def cell_positions(adata: AnnData, cells: str | Sequence[str] | np.ndarray | None) -> np.ndarray:
    """Positions from names, positions, a mask or the name of a boolean column. None means all cells."""
    if cells is None:
        return np.arange(adata.n_obs)
    if isinstance(cells, str):
        cells = slots.column(adata.obs, cells).to_numpy() if cells in adata.obs else [cells]
    chosen = np.asarray(cells)
    if not chosen.size:
        raise ValueError("cells= selects no cells.")
    if pd.api.types.infer_dtype(chosen, skipna=False) == "boolean":
        if chosen.shape != (adata.n_obs,):
            raise ValueError(f"A mask for cells= needs a value for each of the {adata.n_obs} cells.")
        return cell_positions(adata, np.flatnonzero(chosen))
    if chosen.dtype.kind in "iu":
        if chosen.max() >= adata.n_obs or chosen.min() < -adata.n_obs:
            raise KeyError(f"cells= has positions beyond the {adata.n_obs} cells.")
        return chosen
    return positions(pd.Index(adata.obs_names), chosen, "are not in adata.obs_names")


def positions(index: pd.Index, names: str | Sequence[str] | np.ndarray, problem: str) -> np.ndarray:
    """Every position of each name, in the order of the names."""
    wanted = pd.Index([names] if isinstance(names, str) else names, dtype=object)
    found, missing = index.astype(object).get_indexer_non_unique(wanted)
    if len(missing):
        raise KeyError(f"{report.examples(wanted[missing], 5)} {problem}.")
    return found


def write_latents(
    adata: AnnData, key: str, record: Mapping[str, Any], latents: Mapping[str, np.ndarray]
) -> None:
    """Store the latents and their record, and drop the latents of an earlier run under this key."""
    earlier = adata.uns.get(key)
    if isinstance(earlier, Mapping) and "prefix" in earlier.get("params", {}):
        for slot in latent_keys(earlier["params"]).values():
            adata.obsm.pop(slot, None)
    for name, slot in latent_keys(record["params"]).items():
        adata.obsm[slot] = latents[name]
    adata.uns[key] = record
