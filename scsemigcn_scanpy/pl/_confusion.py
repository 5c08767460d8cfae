"""Which types are taken for which."""

import numpy as np
from anndata import AnnData
from matplotlib.axes import Axes

from .. import metrics
from .._io.labels import Unlabeled
from .._io.selection import CellSelection
from ._figure import Panels
from ._table import shade


def confusion(
    adata: AnnData,
    truth_key: str,
    key: str = "scsemigcn",
    *,
    normalize: bool = True,
    cells: CellSelection = None,
    unlabeled: Unlabeled = None,
    ax: Axes | None = None,
    show: bool | None = None,
) -> Axes | None:
    """Draw the confusion table of `metrics.annotation`, shaded by each true type's share.

    Parameters
    ----------
    adata, truth_key, key, cells, unlabeled
        As in `metrics.annotation`.
    normalize
        Whether the numbers are percentages of each row, or counts of cells.
    ax
        The axes to draw in.
    show
        Whether to show the figure; by default `scanpy.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    scores = metrics.annotation(adata, truth_key, key, cells=cells, unlabeled=unlabeled)
    counts = scores.confusion.set_axis([*scores.confusion.columns[:-1], "unassigned"], axis=1)
    if not scores.unassigned:
        counts = counts.iloc[:, :-1]
    sizes = counts.sum(axis=1)
    shares = counts.div(sizes, axis=0).set_axis([f"{name} ({size:,})" for name, size in sizes.items()])
    numbers = (100 * shares if normalize else counts).round().to_numpy(int)

    side = max(0.26, 2.4 / len(counts))
    width = max(side, 0.075 * len(str(numbers.max())) + 0.04)
    panels = Panels(ax, 1, size=(width * counts.shape[1], side * len(counts)))
    shade(panels.axes[0], shares, np.where(numbers > 0, numbers.astype(str), ""), 8)
    panels.axes[0].set(
        title=f"Accuracy {scores.accuracy:.3f}",
        xlabel=f"{key}, in {'% of the row' if normalize else 'cells'}",
        ylabel=f"{truth_key} (cells)",
    )
    return panels.finish(show)
