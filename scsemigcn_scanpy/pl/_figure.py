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
    """`count` axes in rows of `columns`. In a new figure each is about `size` inches."""

    def __init__(
        self, ax: Where, count: int, columns: int | None = None, size: tuple[float, float] = (3.2, 3.2)
    ) -> None:
        self.columns = min(columns or count, count)
        self.rows, self.size, self.own_figure = ceil(count / self.columns), size, ax is None
        if ax is None:
            figure = plt.figure(figsize=(size[0] * self.columns, size[1] * self.rows), layout="constrained")
            self.axes = [figure.add_subplot(self.rows, self.columns, i + 1) for i in range(count)]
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
        """The constrained layout takes the room for titles and legends from the panels, so add that much."""
        figure: Any = self.axes[0].figure
        extra = np.zeros((self.rows * self.columns, 2))
        for i, ax in enumerate(self.axes):
            outer: Any = ax.get_tightbbox()
            extra[i] = np.subtract(outer.size, ax.bbox.size)
        width, height = (extra / figure.dpi + GAP + self.size).T.reshape(2, self.rows, self.columns)
        figure.set_size_inches(width.max(0).sum(), height.max(1).sum())


def add_legend(ax: Axes, handles: Sequence[Any]) -> None:
    """To the right of the panel, in as many columns as its height needs."""
    line = 1.35 * (font := min(9, plt.rcParams["font.size"] * 0.85)) / 72
    rows = max(4, int(ax.bbox.height / ax.figure.dpi / line) - 1)
    ax.legend(
        handles=handles,
        loc="center left",
        bbox_to_anchor=(1, 0.5),
        ncols=ceil(len(handles) / rows) or 1,
        fontsize=font,
        frameon=False,
        labelspacing=0.3,
        columnspacing=0.8,
        handlelength=1.2,
        handletextpad=0.4,
    )


def add_colorbar(ax: Axes, drawn: ScalarMappable) -> None:
    bar = ax.figure.colorbar(drawn, cax=ax.inset_axes((1.03, 0.2, 0.035, 0.6)))
    bar.ax.tick_params(labelsize="x-small")
