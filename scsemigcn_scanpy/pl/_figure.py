"""Panels in a new figure or in the user's axes, and scanpy's rule for showing them."""

from collections.abc import Sequence
from math import ceil
from typing import Any, TypeAlias

import matplotlib.pyplot as plt
import numpy as np
import scanpy as sc
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

Where: TypeAlias = Axes | Sequence[Axes] | np.ndarray | None

# Inches between panels, beyond their titles and legends.
GAP = 0.15


class Panels:
    """`count` axes in rows of `columns`. In a new figure each is `size` inches, whatever stands around it."""

    def __init__(
        self, ax: Where, count: int, columns: int | None = None, size: tuple[float, float] = (3.2, 3.2)
    ) -> None:
        self.columns = min(columns or count, count)
        self.rows, self.size, self.own_figure = ceil(count / self.columns), size, ax is None
        if ax is None:
            figure = plt.figure(figsize=(size[0] * self.columns, size[1] * self.rows))
            self.axes = [figure.add_subplot(self.rows, self.columns, i + 1) for i in range(count)]
            figure.subplots_adjust(0, 0, 1, 1, 0, 0)
        elif isinstance(ax, Axes) and count > 1 and (place := ax.get_subplotspec()) is not None:
            grid = place.subgridspec(self.rows, self.columns)
            self.axes = [ax.figure.add_subplot(grid[i]) for i in range(count)]
            ax.remove()
        else:
            self.axes = list(np.ravel(np.array(ax, dtype=object)))
        if len(self.axes) != count:
            raise ValueError(f"This picture has {count} panel(s), and ax has {len(self.axes)} axes.")
        for each in self.axes:
            each.grid(visible=False)

    def finish(self, show: bool | None) -> Any:
        """None if shown; otherwise the one axes, or the list of them."""
        if self.own_figure:
            self._make_room()
        if sc.settings.autoshow if show is None else show:
            plt.show()
            return None
        return self.axes if len(self.axes) > 1 else self.axes[0]

    def _make_room(self) -> None:
        """Grow the figure around titles and legends. Matplotlib's layouts would shrink the panels instead."""
        figure: Any = self.axes[0].figure
        figure.set_layout_engine("none")
        margins = np.zeros((self.rows * self.columns, 4))
        for i, ax in enumerate(self.axes):
            outer: Any = ax.get_tightbbox()
            margins[i] = np.abs(outer.extents - ax.bbox.extents) / figure.dpi
        left, bottom, right, top = (margins + GAP / 2).T.reshape(4, self.rows, self.columns)
        x, width = _starts(left.max(0), self.size[0], right.max(0))
        y, height = _starts(bottom.max(1)[::-1], self.size[1], top.max(1)[::-1])
        figure.set_size_inches(width, height)
        for i, ax in enumerate(self.axes):
            row, column = divmod(i, self.columns)
            ax.set_position(
                (x[column] / width, y[-1 - row] / height, self.size[0] / width, self.size[1] / height)
            )


def _starts(before: np.ndarray, size: float, after: np.ndarray) -> tuple[np.ndarray, float]:
    ends = np.cumsum(before + size + after)
    return ends - after - size, float(ends[-1])


def add_legend(ax: Axes, handles: Sequence[Any], *, offset: float = 1.0) -> None:
    """To the right of the panel, in as many columns as its height needs."""
    line = 1.35 * (font := min(9, plt.rcParams["font.size"] * 0.85)) / 72
    rows = max(4, int(ax.bbox.height / ax.figure.dpi / line) - 1)
    ax.legend(
        handles=handles,
        loc="center left",
        bbox_to_anchor=(offset, 0.5),
        ncols=ceil(len(handles) / rows) or 1,
        fontsize=font,
        frameon=False,
        labelspacing=0.3,
        columnspacing=0.8,
        handlelength=1.2,
        handletextpad=0.4,
    )


def add_colorbar(ax: Axes, drawn: ScalarMappable, label: str = "") -> None:
    bar = ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0.2, 0.035, 0.6)))
    bar.ax.tick_params(labelsize="x-small")
    bar.set_label(label, size="small")
