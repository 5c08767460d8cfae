"""Cells and genes as the user names them."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from . import arguments, report, slots

CellSelection: TypeAlias = str | Sequence[str] | np.ndarray | None


def cell_positions(adata: AnnData, cells: CellSelection) -> np.ndarray:
    """Positions from names, positions, a mask or the name of a boolean column. None means all cells."""
    if cells is None:
        return np.arange(adata.n_obs)
    if isinstance(cells, str):
        cells = slots.column(adata.obs, cells).to_numpy() if cells in adata.obs else [cells]
    chosen = np.asarray(cells)
    if not chosen.size:
        raise ValueError("cells= selects no cells.")
    if pd.api.types.infer_dtype(chosen, skipna=False) == "boolean":
        return cell_positions(adata, np.flatnonzero(arguments.mask("cells", chosen, adata.n_obs, "cells")))
    if chosen.dtype.kind in "iu":
        if chosen.max() >= adata.n_obs or chosen.min() < -adata.n_obs:
            raise KeyError(f"cells= has positions beyond the {adata.n_obs} cells.")
        return chosen % adata.n_obs
    return positions(pd.Index(adata.obs_names), chosen, "are not in adata.obs_names")


def positions(index: pd.Index, names: str | Sequence[str] | np.ndarray, problem: str) -> np.ndarray:
    """Every position of each name, in the order of the names."""
    wanted = pd.Index([names] if isinstance(names, str) else names, dtype=object)
    found, missing = index.astype(object).get_indexer_non_unique(wanted)
    if len(missing):
        raise KeyError(f"{report.examples(wanted[missing], 5)} {problem}.")
    return found
