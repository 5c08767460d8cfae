"""Losses by epoch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from .._io import slots
from ._figure import Panels, Where, add_legend


def training(
    adata: AnnData, key: str | None = None, *, ax: Where = None, show: bool | None = None
) -> Axes | list[Axes] | None:
    """Draw the losses of each stage of training, and the validation accuracy if there were such labels.

    Parameters
    ----------
    adata
        The result of `tl.scsemigcn`, `tl.grasp` or both.
    key
        The record in `uns` to draw; by default whichever of `"scsemigcn"` and `"grasp"` are there.
    ax
        Axes for the panels, or one to divide among them.
    show
        Whether to show the figure; by default `scanpy.settings.autoshow`.

    Returns
    -------
    The axes, unless the figure is shown.
    """
    keys = [key] if key else [name for name in ("scsemigcn", "grasp") if name in adata.uns] or ["scsemigcn"]
    records = [slots.result(adata, name, "tl.scsemigcn or tl.grasp") for name in keys]
    stages = {title: curves for record in records for title, curves in _stages(record).items() if len(curves)}
    if not stages:
        raise ValueError(f"adata.uns[{keys[0]!r}] has no losses. Pass the key of tl.scsemigcn or tl.grasp.")
    panels = Panels(ax, len(stages), 3 if len(stages) != 4 else 2, (3.0, 2.2))
    for panel, (title, curves) in zip(panels.axes, stages.items(), strict=True):
        epochs = np.arange(1, len(curves) + 1)
        lines = [panel.plot(epochs, curves[name], ".-", markersize=3, label=name)[0] for name in curves]
        panel.set(title=title, xlabel="epoch", ylabel=curves.columns[0] if len(lines) == 1 else "loss")
        panel.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
        if len(lines) > 1:
            add_legend(panel, lines)
    return panels.finish(show)


def _stages(record: Mapping[str, Any]) -> dict[str, pd.DataFrame]:
    if "decoder_losses" in record:
        return {"GRASP": record["losses"], "GRASP's decoder": record["decoder_losses"]}
    return {
        "Refinement": pd.DataFrame({"contrastive loss": record.get("refinement_losses", [])}),
        "GCN": pd.DataFrame({"loss": record.get("losses", [])}),
        "Validation": pd.DataFrame({"accuracy": record.get("validation_accuracy", [])}),
    }
