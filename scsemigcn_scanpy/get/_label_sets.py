"""The types that cannot be ruled out for each cell."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._annotate.calibration import conformal_threshold
from .._io import report, slots
from .._io.annotation import read_result


def label_sets(adata: AnnData, coverage: float = 0.9, *, key: str = "scsemigcn") -> pd.DataFrame:
    """Give each cell the types that cannot be ruled out, by conformal prediction.

    The threshold comes from the labelled cells, each called without its own label. So `coverage` is promised
    only if they were drawn at random, and only on average over cells. With too few of them, the sets widen.

    Parameters
    ----------
    adata
        Cells annotated by `tl.scsemigcn` or `tl.map_query`.
    coverage
        The share of cells whose set should hold their true type.
    key
        The `key_added` of the annotation.

    Returns
    -------
    A boolean table of cells by types, and a last column `"none of these"`. That is in the set if the cell's novelty is
    above 1 - `coverage`. A set always holds the cell's call. A labelled cell has its label alone, and an unassigned
    cell has no type.
    """
    if not 0 < coverage < 1:
        raise ValueError(f"coverage must be between 0 and 1, such as 0.9, not {coverage!r}.")
    record, classes, proba = read_result(adata, key)
    if record["params"].get("preset") == "paper":
        raise ValueError("The paper preset is not calibrated. Run tl.scsemigcn with the default preset.")
    threshold = conformal_threshold(record["held_out"], coverage)
    if threshold == 0:
        report.warning(f"The labels are too few to rule out any type at a coverage of {coverage}.")
    sets = proba > 0 if threshold == 0 else proba >= threshold
    sets[np.arange(len(proba)), proba.argmax(1)] = True
    sets[slots.column(adata.obs, key).isna().to_numpy()] = False
    novelty, doubt = (slots.column(adata.obs, f"{key}_{name}").to_numpy() for name in ("novelty", "doubt"))
    none = ((novelty > 1 - coverage) & np.isnan(doubt)) | ~sets.any(1)
    return pd.DataFrame(
        np.column_stack([sets, none]),
        adata.obs_names.copy(),
        pd.Index([*classes, "none of these"], dtype=object),
    )
