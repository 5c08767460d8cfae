"""A table of shares between 0 and 1, as shaded squares with text."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes


def shade(ax: Axes, shares: pd.DataFrame, text: np.ndarray, fontsize: float) -> None:
    values = shares.to_numpy(float)
    ax.imshow(values, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    for row, column in np.argwhere(text != ""):
        color = "white" if values[row, column] > 0.55 else "black"
        ax.text(column, row, text[row, column], color=color, size=fontsize, ha="center", va="center")
    ax.set_xticks(
        range(shares.shape[1]),
        map(str, shares.columns),
        size=fontsize + 1,
        rotation=45,
        ha="right",
        rotation_mode="anchor",
    )
    ax.set_yticks(range(shares.shape[0]), map(str, shares.index), size=fontsize + 1)
