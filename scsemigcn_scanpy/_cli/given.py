"""The labels so far: a column of `obs`, with those of the label files on top."""

from argparse import Namespace

import numpy as np
import pandas as pd
from anndata import AnnData

from .._data import report, slots
from .._data.labels import read_labels
from .label_file import Layout, read_label_file

# Where labels from files are kept, so that the user's own column stays as it is.
KEY = "scsemigcn_label"


def barcodes(adata: AnnData) -> pd.Index:
    """What files call the cells: their names, with "#1", "#2" after those that several cells share."""
    names = pd.Series(np.array(adata.obs_names, dtype=object))
    shared = names[names.duplicated(keep=False)]
    names[shared.index] = [
        f"{name}#{i + 1}" for name, i in zip(shared, shared.groupby(shared).cumcount(), strict=True)
    ]
    return pd.Index(names, dtype=object)


def as_text(values: pd.Series | pd.Categorical) -> pd.Categorical:
    """Labels as a person would type them: 1, and not 1.0."""
    values = pd.Categorical(values)
    return values.rename_categories([str(name) for name in values.categories.to_series().convert_dtypes()])


def gather(adata: AnnData, options: Namespace) -> str | None:
    """The column of `obs` with every given label, made here if files add to it. None if there is no source."""
    key = options.label_key or _earlier_key(adata)
    if key is not None and options.unlabeled is not None:
        # The option is text, and the column may hold numbers.
        values = pd.Categorical(slots.column(adata.obs, key))
        options.unlabeled += values.categories[as_text(values).categories.isin(options.unlabeled)].tolist()
    if not options.labels:
        return key

    labels, colors = pd.Categorical([None] * adata.n_obs, pd.Index([], dtype=object)), None
    if key is not None:
        earlier = read_labels(adata, key, options.unlabeled, min_classes=0)
        labels, colors = as_text(earlier.decode(earlier.codes)), earlier.colors
    n_types, cells = len(labels.categories), barcodes(adata)
    layout = Layout(options.barcode_column, options.label_column, options.encoding, options.unlabeled)
    for path in options.labels:
        new = pd.Series(read_label_file(path, set(cells), layout), dtype=object)
        rows = cells.get_indexer(new.index)
        counts = ", ".join(f"{name} ({count})" for name, count in new.value_counts().items())
        if counts:
            report.info(f"{path} labels {len(new)} cells: {counts}.")
        else:
            report.warning(f"{path} has no label filled in.")
        changed = new.index[labels[rows].notna() & (np.array(labels[rows], dtype=object) != new.to_numpy())]
        if len(changed):
            report.warning(
                f"{path} changes the label of {len(changed)} cell(s): {report.examples(changed, 3)}."
            )
        labels = labels.add_categories(sorted(set(new) - set(labels.categories)))
        labels[rows] = new.to_numpy()
    adata.obs[KEY] = labels
    adata.uns.pop(f"{KEY}_colors", None)
    if colors is not None and len(labels.categories) == n_types:
        adata.uns[f"{KEY}_colors"] = colors
    return KEY


def _earlier_key(adata: AnnData) -> str | None:
    """The labels of an earlier round, if the input is its result."""
    recorded = adata.uns.get("scsemigcn", {}).get("params", {}).get("label_key")
    return next((key for key in (recorded, KEY) if key in adata.obs.columns), None)
