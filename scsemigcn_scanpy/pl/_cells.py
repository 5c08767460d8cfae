"""Cells as coloured dots, in the colours that scanpy gives them."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from .._io import slots

MISSING = "lightgray"


def categories(adata: AnnData, key: str) -> tuple[pd.Categorical, np.ndarray]:
    """A column and the RGBA colour of each category, with one more at the end for missing values."""
    values = pd.Categorical(slots.column(adata.obs, key))
    count = len(values.categories)
    palettes = (
        list(adata.uns.get(f"{key}_colors", [])),
        plt.rcParams["axes.prop_cycle"].by_key().get("color", []),
        sc.pl.palettes.default_20,
        sc.pl.palettes.default_28,
        sc.pl.palettes.default_102,
    )
    colors = next((each for each in palettes if len(each) >= count), np.resize(palettes[-1], count))
    return values, to_rgba_array([*colors[:count], MISSING])


def keys(values: pd.Categorical, colors: np.ndarray) -> list[Line2D]:
    """Legend entries for the categories in use."""
    return [key(str(values.categories[i]), color=colors[i]) for i in np.unique(values.codes) if i >= 0]


def key(label: str, marker: str = "o", **style: Any) -> Line2D:
    return Line2D([], [], linestyle="", marker=marker, markersize=6, label=label, **style)


def dot_size(n_cells: int) -> float:
    return float(np.clip(20_000 / max(n_cells, 1), 0.3, 25))


def scatter(ax: Axes, xy: np.ndarray, color: np.ndarray, size: float, **style: Any) -> PathCollection:
    """In a fixed random order, so that the last batch does not cover the others."""
    order = np.random.default_rng(0).permutation(len(xy))
    style = {"linewidths": 0, "rasterized": True, **style}
    return ax.scatter(xy[order, 0], xy[order, 1], s=size, c=color[order], **style)


def backdrop(ax: Axes, xy: np.ndarray, size: float) -> None:
    ax.scatter(xy[:, 0], xy[:, 1], s=size, color=MISSING, linewidths=0, rasterized=True)


def bare(axes: Sequence[Axes]) -> None:
    """The coordinates of a layout mean nothing."""
    for ax in axes:
        ax.set(xticks=[], yticks=[])
        ax.spines[:].set_color(MISSING)
