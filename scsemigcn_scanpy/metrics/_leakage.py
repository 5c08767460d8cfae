"""How well each latent predicts each covariate."""

from collections.abc import Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from .._grasp.probe import Probe, leakage_table
from .._io import arguments, report, runtime, slots
from .._io.covariates import read_columns
from .._io.labels import Unlabeled
from .._io.latents import latent_keys
from .._io.selection import CellSelection, cell_positions


def leakage(
    adata: AnnData,
    batch_key: str | None = None,
    group_key: str | None = None,
    condition_key: str | None = None,
    *,
    covariates: str | Sequence[str] = (),
    latents: str | Sequence[str] | None = None,
    cells: CellSelection = None,
    probe: Probe = "knn",
    unlabeled: Unlabeled = None,
    key: str = "grasp",
    rng: runtime.Seed = 0,
) -> pd.DataFrame:
    """Score how well each latent predicts each covariate, from 0 (chance) to 1 (perfect).

    The group is predicted inside each batch, and everything else inside each group, so that uneven
    composition is not taken for a leak. Classes are scored by balanced accuracy over 5 stratified folds,
    and need 15 cells in a level to count. Levels are averaged by size. A score below chance is given as 0.

    Parameters
    ----------
    adata
        Cells with their latents in `obsm`.
    batch_key, group_key, condition_key
        Columns of `obs`; by default those that `tl.grasp` was given. Cells with no group label are left out.
        With a condition, batch and group are predicted inside each condition too.
    covariates
        More columns of `obs` to predict. A float column is scored by R².
    latents
        Keys of `obsm`, such as `"X_pca"`; by default GRASP's.
    cells
        The cells to score: names, a mask, or a boolean column of `obs`. By default all.
    probe
        `"knn"` uses the 10 nearest cells; `"linear"` uses logistic or linear regression.
    unlabeled
        The values that mean "no label", in place of the usual placeholders.
    key
        Where `tl.grasp` left its record in `uns`.
    rng
        The seed of the folds.

    Returns
    -------
    A table with a row for each latent and a column for each covariate. NaN means too few cells.
    """
    arguments.one_of("probe", probe, get_args(Probe))
    if batch_key is None or group_key is None or latents is None:
        params = slots.result(adata, key, "tl.grasp")["params"]
        batch_key, group_key = batch_key or params["batch_key"], group_key or params["group_key"]
        condition_key = condition_key or params.get("condition_key")
        latents = list(latent_keys(params).values()) if latents is None else latents
    rows = cell_positions(adata, cells)
    columns = read_columns(adata, batch_key, group_key, condition_key, unlabeled, min_groups=1)
    known = [replace(each, codes=each.codes[rows]) for each in columns.covariates()]
    names = [name for name in _listed(covariates) if name not in columns.keys.values()]
    extra = [_covariate(slots.column(adata.obs, name))[rows] for name in names]
    points = {name: slots.representation(adata, name)[rows] for name in _listed(latents)}
    scores = leakage_table(list(points.values()), known, extra, probe, runtime.read_seed(rng))
    if np.isnan(scores).any():
        report.warning(
            "Some scores are NaN: they need two classes of 15 cells that share a batch or a group."
        )
    return pd.DataFrame(scores, index=list(points), columns=[*columns.keys.values(), *names])


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _covariate(column: pd.Series) -> np.ndarray:
    if pd.api.types.is_float_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    return pd.Categorical(column).codes.astype(np.int64)
