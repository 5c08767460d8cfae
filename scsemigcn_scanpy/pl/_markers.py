"""The genes behind each type's call."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes

from .. import get
from .._io import arguments
from . import _cells
from ._figure import Panels, Where


def markers(
    adata: AnnData,
    n_genes: int = 5,
    *,
    table: pd.DataFrame | None = None,
    ncols: int = 5,
    key: str = "scsemigcn",
    ax: Where = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the scores of `get.markers`, in a panel for each type.

    Parameters
    ----------
    adata
        Cells annotated by `tl.scsemigcn` or `tl.map_query`.
    n_genes
        How many genes to draw for each type.
    table
        A result of `get.markers`, or some of its rows; by default it is computed.
    ncols
        Panels in a row.
    key
        The `key_added` of the annotation.
    ax
        Axes for the panels, or one to divide among them.
    show
        Whether to show the figure; by default `scanpy.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    n_genes, ncols = arguments.count("n_genes", n_genes), arguments.count("ncols", ncols)
    table = get.markers(adata, n_genes, key=key) if table is None else table
    calls, colors = _cells.categories(adata, key)
    groups = [(name, rows.head(n_genes)) for name, rows in table.groupby("group", observed=True)]
    if not groups:
        raise ValueError("The table of markers has no rows.")
    panels = Panels(ax, len(groups), ncols, (1.5, 0.2 * n_genes + 0.1))
    for panel, (name, rows) in zip(panels.axes, groups, strict=True):
        places = np.arange(len(rows))
        panel.barh(places, rows["scores"], color=colors[calls.categories.get_indexer([name])[0]])
        panel.set_yticks(places, rows["names"], size=9, style="italic")
        panel.set_ylim(n_genes - 0.4, -0.6)
        panel.set_title(str(name), size=10)
        panel.tick_params("x", labelsize=8)
        panel.spines[["top", "right"]].set_visible(False)
    for panel in panels.axes[-ncols:]:
        panel.set_xlabel("score", size=9)
    return panels.finish(show)
