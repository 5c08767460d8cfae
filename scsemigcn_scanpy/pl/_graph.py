"""The similarity of cells before and after enhancement."""

from collections.abc import Sequence

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from .._io.cache import own_record
from .._io.graphs import ENHANCED, SIMLR, read_graph
from . import _cells
from ._figure import Panels, Where, add_legend

# Rows and columns of the picture. With more cells than this, each stands for several.
BINS = 150


def graph(
    adata: AnnData,
    groupby: str | None = None,
    *,
    neighbors_keys: str | Sequence[str] | None = None,
    ax: Where = None,
    show: bool | None = None,
) -> Axes | list[Axes] | None:
    """Draw the cells-by-cells similarity before and after enhancement, with similar cells together.

    Each title gives the share of the graph's weight that joins cells of the same group.

    Parameters
    ----------
    adata
        The result of `pp.network_enhance` or `tl.scsemigcn`.
    groupby
        A column of `obs` to order the cells by; by default `"scsemigcn"`, if it is there.
    neighbors_keys
        The graphs to draw, such as `"neighbors"`; by default `"enhanced"` and the one it was made from.
    ax
        Axes for the panels, or one to divide among them.
    show
        Whether to show the figure; by default `scanpy.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    if neighbors_keys is None:
        enhanced = own_record(adata, ENHANCED, ENHANCED)
        neighbors_keys = [enhanced["params"]["neighbors_key"], ENHANCED] if enhanced else SIMLR
    names = [neighbors_keys] if isinstance(neighbors_keys, str) else list(neighbors_keys)
    if not names:
        raise ValueError("Nothing to draw. Name a graph in neighbors_keys=.")
    graphs = [read_graph(adata, name) for name in names]
    order = reverse_cuthill_mckee(graphs[-1], symmetric_mode=True)
    if groupby is None and "scsemigcn" in adata.obs.columns:
        groupby = "scsemigcn"
    if groupby is not None:
        groups, colors = _cells.categories(adata, groupby)
        order = order[np.argsort(groups.codes[order], kind="stable")]
    bins = np.argsort(order) * min(BINS, adata.n_obs) // adata.n_obs
    images = [_relative_weights(each, bins) for each in graphs]

    panels = Panels(ax, len(names))
    _cells.bare(panels.axes)
    top = max(image.max() for image in images)
    norm = LogNorm(top / 1000, top)
    for panel, name, each, image in zip(panels.axes, names, graphs, images, strict=True):
        drawn = panel.imshow(image, cmap="magma_r", norm=norm, aspect="auto", interpolation="nearest")
        panel.set(title=name, xlabel=f"{adata.n_obs:,} cells")
        if groupby is not None:
            panel.set_title(f"{name}: {_share_within(each, groups.codes):.1%} within groups", size="medium")
            strip = panel.inset_axes((-0.05, 0, 0.04, 1))
            shown = order[np.linspace(0, len(order) - 1, 10 * BINS).astype(int)]
            strip.imshow(colors[groups.codes[shown]][:, None], aspect="auto", interpolation="nearest")
            strip.set_axis_off()
    panels.axes[0].figure.colorbar(
        drawn, ax=panels.axes, location="bottom", fraction=0.04, label="similarity / mean"
    )
    if groupby is not None:
        add_legend(panels.axes[-1], _cells.keys(groups, colors))
    return panels.finish(show)


def _relative_weights(matrix: sparse.csr_matrix, bins: np.ndarray) -> np.ndarray:
    """The mean weight between the cells of two bins, over that between any two cells."""
    cells = np.arange(len(bins))
    mean = sparse.csr_matrix((1 / np.bincount(bins)[bins], (bins, cells)))
    return (mean @ matrix @ mean.T).toarray() / (matrix.sum(dtype=float) / len(bins) ** 2)


def _share_within(matrix: sparse.csr_matrix, codes: np.ndarray) -> float:
    """Among the links between two different cells that both have a group."""
    links = matrix.tocoo()
    first, second = codes[links.row], codes[links.col]
    weights = links.data * ((first >= 0) & (second >= 0) & (links.row != links.col))
    return float(weights[first == second].sum() / weights.sum()) if weights.any() else np.nan
