"""The labels so far: a column of `obs`, with those of the label files on top."""

from argparse import Namespace

import numpy as np
import pandas as pd
from anndata import AnnData

from .._io import report, slots
from .._io.labels import Unlabeled, read_labels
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


def column_as_text(adata: AnnData, key: str, unlabeled: Unlabeled) -> pd.Categorical:
    labels = read_labels(adata, key, unlabeled, min_classes=0)
    return as_text(labels.decode(labels.codes))


def gather(adata: AnnData, options: Namespace) -> str | None:
    """The column of `obs` with every given label, made here if files add to it. None if there is no source."""
    key = options.label_key or _earlier_key(adata)
    if key is not None and options.unlabeled is not None:
        # The option is text, and the column may hold numbers.
        values = pd.Categorical(slots.column(adata.obs, key))
        options.unlabeled += values.categories[as_text(values).categories.isin(options.unlabeled)].tolist()
    if not options.labels:
        return key

    labels, colors = pd.Categorical([None] * adata.n_obs, pd.Index([], dtype=object)), {}
    if key is not None:
        labels = column_as_text(adata, key, options.unlabeled)
        known = adata.uns.get(f"{key}_colors", [])
        colors = dict(zip(as_text(adata.obs[key]).categories, known, strict=False))
    cells = barcodes(adata)
    if key != KEY and KEY in adata.obs.columns:
        earlier = pd.Series(column_as_text(adata, KEY, options.unlabeled), cells, object).dropna()
        labels = _updated(labels, cells, earlier, f"An earlier round's obs[{KEY!r}]")
    layout = Layout(options.barcode_column, options.label_column, options.encoding, options.unlabeled)
    for path in options.labels:
        new = pd.Series(read_label_file(path, set(cells), layout), dtype=object)
        labels = _updated(labels, cells, new, str(path))
    adata.obs[KEY] = labels
    adata.uns.pop(f"{KEY}_colors", None)
    if colors and set(labels.categories) <= set(colors):
        adata.uns[f"{KEY}_colors"] = [colors[name] for name in labels.categories]
    return KEY


def _updated(labels: pd.Categorical, cells: pd.Index, new: pd.Series, source: str) -> pd.Categorical:
    if new.empty:
        report.warning(f"{source} has no label filled in.")
        return labels
    counts = ", ".join(f"{name} ({count})" for name, count in new.value_counts().items())
    report.info(f"{source} labels {len(new)} cells: {counts}.")
    rows = cells.get_indexer(new.index)
    changed = new.index[labels[rows].notna() & (np.array(labels[rows], dtype=object) != new.to_numpy())]
    if len(changed):
        report.warning(
            f"{source} changes the label of {len(changed)} cell(s): {report.examples(changed, 3)}."
        )
    labels = labels.add_categories(sorted(set(new) - set(labels.categories)))
    labels[rows] = new.to_numpy()
    return labels


def _earlier_key(adata: AnnData) -> str | None:
    """The labels of an earlier round, if the input is its result."""
    recorded = adata.uns.get("scsemigcn", {}).get("params", {}).get("label_key")
    return next((key for key in (recorded, KEY) if key in adata.obs.columns), None)
