"""What the unassigned populations are."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._io import slots
from .._io.annotation import read_result


def unassigned(adata: AnnData, *, key: str = "scsemigcn") -> pd.DataFrame:
    """Describe each population that is of no known type.

    Parameters
    ----------
    adata
        Cells annotated by `tl.scsemigcn` or `tl.map_query`, with or without `force`.
    key
        The `key_added` of the annotation.

    Returns
    -------
    A table with a row for each value of `obs["scsemigcn_population"]`. Empty cells are in none.

    `size`, `nearest`, `novelty`
        Its number of cells, the type that they are most like, and the chance that they are of no known type.
    `genes`, `lacks`
        Its own markers, which that type does not share, and that type's markers that it lacks; strongest first.
        They are empty for a model without genes.
    """
    record, classes, proba = read_result(adata, key)
    if "populations" not in record:
        raise KeyError(f"uns[{key!r}] describes no populations. Run tl.scsemigcn or tl.map_query again.")
    population = slots.column(adata.obs, f"{key}_population").array
    groups = pd.DataFrame(proba).groupby(population, observed=True)
    table = groups.size().to_frame("size")
    table["nearest"] = classes[np.asarray(groups.mean()).argmax(1)]
    table["novelty"] = slots.column(adata.obs, f"{key}_novelty").groupby(population, observed=True).mean()
    return (
        table.set_axis(table.index.astype(object))
        .join(record["populations"][["genes", "lacks"]])
        .rename_axis("population")
    )
