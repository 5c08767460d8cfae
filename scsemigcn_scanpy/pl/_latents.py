"""GRASP's latents by covariates."""

from collections.abc import Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from .._io import arguments, slots
from .._io.latents import latent_keys
from . import _cells
from ._figure import Panels, Where, add_colorbar, add_legend
from ._layout import MAX_CELLS, Method, layout


def latents(
    adata: AnnData,
    color: str | Sequence[str] | None = None,
    *,
    latents: str | Sequence[str] | None = None,
    method: Method = "umap",
    max_cells: int = MAX_CELLS,
    size: float | None = None,
    key: str = "grasp",
    ax: Where = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw a grid with a column for each latent and a row for each covariate.

    Where the split has worked, a covariate forms clusters in its own latent and is mixed in the others.
    The layouts are kept in `obsm`, as `"X_layout_umap_z_group"` and so on, and reused until the latent changes.

    Parameters
    ----------
    adata
        The result of `tl.grasp` or `tl.map_query`.
    color
        Columns of `obs`; by default those that `tl.grasp` was given.
    latents
        Keys of `obsm`, such as `"X_pca"`; by default GRASP's.
    method
        `"umap"` or `"tsne"`.
    max_cells
        How many cells to lay out. Each of the others is drawn on top of the most similar of them.
    size
        The area of a dot, in square points; by default from the number of cells.
    key
        Where `tl.grasp` left its record in `uns`.
    ax
        Axes for the panels, row by row, or one to divide among them.
    show
        Whether to show the figure; by default `scanpy.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    arguments.one_of("method", method, get_args(Method))
    if latents is None:
        latents = list(latent_keys(slots.result(adata, key, "tl.grasp")["params"]).values())
    if color is None:
        params = slots.result(adata, key, "tl.grasp")["params"]
        given = (params.get(f"{name}_key") for name in ("batch", "group", "condition"))
        color = [name for name in given if name in adata.obs.columns]
    colors, names = ([each] if isinstance(each, str) else list(each) for each in (color, latents))
    if not colors or not names:
        raise ValueError("Nothing to draw. Pass columns of obs as color=, and keys of obsm as latents=.")
    styles = [_style(adata, name) for name in colors]
    layouts = [layout(adata, name, method, arguments.count("max_cells", max_cells)) for name in names]

    panels = Panels(ax, len(colors) * len(names), len(names), (2.6, 2.6))
    _cells.bare(panels.axes)
    size = size or 0.7 * _cells.dot_size(min(adata.n_obs, max_cells))
    for row, (style, legend) in enumerate(styles):
        axes = panels.axes[row * len(names) : (row + 1) * len(names)]
        for panel, name, xy in zip(axes, names, layouts, strict=True):
            drawn = _draw(panel, xy, size, **style)
            panel.set_title(name if row == 0 else "")
        axes[0].set_ylabel(colors[row])
        if legend:
            add_legend(axes[-1], legend)
        else:
            add_colorbar(axes[-1], drawn)
    return panels.finish(show)


def _style(adata: AnnData, name: str) -> tuple[dict[str, Any], list[Any]]:
    """How to draw a column, and its legend; numbers have none."""
    column = slots.column(adata.obs, name)
    missing = column.isna().to_numpy()
    if pd.api.types.is_numeric_dtype(column) and not pd.api.types.is_bool_dtype(column):
        norm = Normalize(*(() if missing.all() else (column.min(), column.max())))
        return {"color": column.to_numpy(float, na_value=np.nan), "missing": missing, "norm": norm}, []
    values, colors = _cells.categories(adata, name)
    legend = _cells.keys(values, colors) + [_cells.key("NA", color=_cells.MISSING)] * bool(missing.any())
    return {"color": colors[values.codes], "missing": missing}, legend


def _draw(ax: Axes, xy: np.ndarray, size: float, color: np.ndarray, missing: np.ndarray, **style: Any) -> Any:
    _cells.backdrop(ax, xy[missing], size)
    return _cells.scatter(ax, xy[~missing], color[~missing], size, **style)
