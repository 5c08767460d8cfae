"""Given labels, calls, confidence and novelty, side by side."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .._io import slots
from .._io.annotation import DOUBTFUL, read_result
from . import _cells
from ._figure import Panels, Where, add_colorbar, add_legend
from ._layout import layout


def annotation(
    adata: AnnData,
    basis: str | None = None,
    *,
    size: float | None = None,
    key: str = "scsemigcn",
    ax: Where = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the given labels, the calls, their confidence, and the chance that a cell is of no known type.

    Doubtful labels have a ring, and unassigned cells are black crosses. Cells from `tl.map_query` have no
    given labels, and so only the last three panels.

    Parameters
    ----------
    adata
        Cells annotated by `tl.scsemigcn` or `tl.map_query`.
    basis
        A layout in `obsm`, named as in `scanpy.pl.embedding`. By default your UMAP. If there is none, one is
        computed and kept as `pl.latents` does.
    size
        The area of a dot, in square points; by default from the number of cells.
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
    mapped = bool(read_result(adata, key)[0]["params"].get("mapped"))
    calls, colors = _cells.categories(adata, key)
    confidence, novelty, doubt = (
        slots.column(adata.obs, f"{key}_{name}").to_numpy() for name in ("confidence", "novelty", "doubt")
    )
    xy, color, size = (
        _coordinates(adata, basis, key),
        colors[calls.codes],
        size or _cells.dot_size(adata.n_obs),
    )
    # The doubt marks the cells that had a label at the time, whatever has become of the label column since.
    given, doubtful, called = ~np.isnan(doubt), doubt > DOUBTFUL, calls.codes >= 0

    panels = Panels(ax, 3 if mapped else 4, None if mapped else 2)
    _cells.bare(panels.axes)
    *_, calls_ax, confidence_ax, novelty_ax = panels.axes
    legend = _cells.keys(calls, colors)
    if not mapped:
        given_ax, given_size = panels.axes[0], max(size, _cells.dot_size(4 * given.sum()))
        _cells.backdrop(given_ax, xy[~given], size)
        _cells.scatter(given_ax, xy[given], color[given], given_size)
        given_ax.set_title(f"{given.sum():,} given labels")
        if doubtful.any():
            ring = 3 * max(given_size, _cells.dot_size(10 * doubtful.sum()))
            given_ax.scatter(
                xy[doubtful, 0], xy[doubtful, 1], s=ring, facecolors="none", edgecolors="black", zorder=2
            )
            legend.append(_cells.key(f"doubtful ({doubtful.sum():,})", color="black", fillstyle="none"))

    _cells.scatter(calls_ax, xy[called], color[called], size)
    calls_ax.set_title(f"Calls for {adata.n_obs:,} cells")
    if not called.all():
        cross = max(size, _cells.dot_size(20 * (~called).sum()) / 2)
        calls_ax.scatter(
            xy[~called, 0], xy[~called, 1], s=cross, c="black", marker="x", linewidths=0.6, rasterized=True
        )
        legend.append(_cells.key(f"unassigned ({(~called).sum():,})", "x", color="black"))
    add_legend(calls_ax, legend)

    _cells.backdrop(confidence_ax, xy[~called], size)
    add_colorbar(
        confidence_ax, _cells.scatter(confidence_ax, xy[called], confidence[called], size, vmin=0, vmax=1)
    )
    confidence_ax.set_title("Confidence")
    add_colorbar(novelty_ax, _cells.scatter(novelty_ax, xy, novelty, size, vmin=0, vmax=1, cmap="plasma"))
    novelty_ax.set_title("Novelty")
    return panels.finish(show)


def _coordinates(adata: AnnData, basis: str | None, key: str) -> np.ndarray:
    name = basis or "umap"
    slot = next((each for each in (name, f"X_{name}") if each in adata.obsm), basis)
    if slot is None:
        # The GCN's own layer would draw every type apart, right or wrong.
        return layout(adata, "X_simlr" if "X_simlr" in adata.obsm else f"X_{key}", "umap")
    xy = slots.representation(adata, slot)
    if xy.shape[1] < 2:
        raise ValueError(f"adata.obsm[{slot!r}] has one dimension, and a picture needs two.")
    return xy[:, :2]
