"""The fitted models, apart from the cells."""

from copy import deepcopy

import pandas as pd
from anndata import AnnData

from .._io.model.read import read_models


def model(adata: AnnData, *, annotation_key: str = "scsemigcn", grasp_key: str = "grasp") -> AnnData:
    """Take out the fitted models, as a small AnnData that serves as the reference of `tl.map_query`.

    It holds plain arrays and a format number, and is saved with `write_h5ad`. It has no matrix and no
    cell names, but it does have each type's mean expression, and the reduced coordinates of a few thousand cells.

    Parameters
    ----------
    adata
        Cells that `tl.scsemigcn`, `tl.grasp` or both were run on.
    annotation_key, grasp_key
        Where the two results are in `uns`.

    Returns
    -------
    An AnnData with no cells. `var_names` are the genes that the models read, and `uns["scsemigcn"]` and
    `uns["grasp"]` hold them.
    """
    records = dict(zip(("scsemigcn", "grasp"), read_models(adata, annotation_key, grasp_key), strict=True))
    records = {key: deepcopy(record) for key, record in records.items() if record}
    genes = dict.fromkeys(
        gene for record in records.values() for gene in record["model"].get("gene_space", {}).get("genes", ())
    )
    return AnnData(var=pd.DataFrame(index=pd.Index(list(genes), dtype=object)), uns=records)
