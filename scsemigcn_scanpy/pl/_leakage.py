"""How well each latent predicts each covariate."""

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from .._io import slots
from .._io.latents import latent_keys
from ._figure import Panels
from ._table import shade


def leakage(
    adata: AnnData,
    table: pd.DataFrame | None = None,
    *,
    key: str = "grasp",
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw how well each latent predicts each covariate, from 0 (chance) to 1 (perfect).

    A frame marks each attribute in its own latent, which should be dark. `z_mix` holds everything, and the
    other squares are leaks.

    Parameters
    ----------
    adata
        The result of `tl.grasp`.
    table
        A result of `metrics.leakage`; by default the table that `tl.grasp` stored.
    key
        Where `tl.grasp` left its record in `uns`.
    ax
        The axes to draw in.
    show
        Whether to show the figure; by default `scanpy.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    record = slots.result(adata, key, "tl.grasp")
    params, scores = record["params"], record["leakage"] if table is None else table
    panels = Panels(ax, 1, size=(0.8 * scores.shape[1], 0.5 * len(scores)))
    ax = panels.axes[0]
    shade(ax, scores, np.where(scores.isna(), "n/a", np.char.mod("%.2f", scores.to_numpy(float))), 10)
    # The attributes come first and in this order, under whichever names `metrics.leakage` was given.
    for column, name in zip(range(scores.shape[1]), ("batch", "group", "condition"), strict=False):
        if (latent := latent_keys(params).get(name)) in scores.index:
            corner = (column - 0.5, scores.index.get_loc(latent) - 0.5)
            ax.add_patch(
                Rectangle(corner, 1, 1, fill=False, color="darkorange", lw=2, clip_on=False, zorder=3)
            )
    ax.set_title(
        "Reference's scores" if table is None and params.get("mapped") else "Predicted from each latent"
    )
    return panels.finish(show)
