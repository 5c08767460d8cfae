"""Label and batch columns to integer codes, and codes back to the user's own values."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from matplotlib.colors import to_hex

from . import report, slots

PLACEHOLDERS: tuple[str, ...] = (
    "",
    "-1",
    "-1.0",
    "unknown",
    "unlabeled",
    "unlabelled",
    "unassigned",
    "na",
    "nan",
    "none",
)
PLACEHOLDERS += ("n/a", "#n/a", "null")

Unlabeled: TypeAlias = Collection[Any] | str | float | None


@dataclass(frozen=True)
class Labels:
    """`codes` index `classes`, the values in use; -1 is unlabelled."""

    codes: np.ndarray
    classes: pd.Index
    # The column's own categories, unused ones too, so that a result can be compared with it.
    categories: pd.Index
    ordered: bool = False
    colors: np.ndarray | None = None

    def decode(self, codes: np.ndarray) -> pd.Categorical:
        positions = np.append(self.categories.get_indexer(self.classes), -1)
        return pd.Categorical.from_codes(positions[codes], self.categories, self.ordered)

    def write(self, adata: AnnData, key: str, codes: np.ndarray) -> None:
        """Store `codes` in `obs[key]` with the values, order and colours of the source column."""
        adata.obs[key] = self.decode(codes)
        adata.uns.pop(f"{key}_colors", None)
        if self.colors is not None:
            adata.uns[f"{key}_colors"] = self.colors


def read_labels(adata: AnnData, key: str, unlabeled: Unlabeled = None, *, min_classes: int = 2) -> Labels:
    """Read `obs[key]`, in which missing values and placeholders such as "unknown" mean unlabelled."""
    values = _categorical(slots.column(adata.obs, key))
    every = values.categories
    named: Any = PLACEHOLDERS if unlabeled is None else unlabeled
    named = list(named) if pd.api.types.is_list_like(named) else [named]
    folded = {_folded(value) for value in named}
    blank = every.isin(named) | np.array([_folded(value) in folded for value in every], bool)
    values = values.remove_categories(every[blank]).set_categories(every[~blank])
    used = values.remove_unused_categories()
    _refuse_near_twins(used.categories, key)
    if len(used.categories) < min_classes:
        raise ValueError(
            f"adata.obs[{key!r}] has labels of {len(used.categories)} type(s) "
            f"({report.examples(used.categories)}). Label cells of at least {min_classes} types."
        )
    codes = used.codes.astype(np.int64)
    report.info(f"{(codes >= 0).sum()} cells are labelled in obs[{key!r}], and {(codes < 0).sum()} are not.")
    colors = _colors(adata.uns.get(f"{key}_colors", []))
    kept = colors[~blank] if len(colors) == len(every) else None
    return Labels(codes, used.categories, values.categories, bool(values.ordered), kept)


def read_validation(adata: AnnData, key: str, labels: Labels, unlabeled: Unlabeled) -> np.ndarray:
    """Codes of `labels.classes` for the cells that have a label in `obs[key]` and none in `labels`."""
    held = read_labels(adata, key, unlabeled, min_classes=1)
    codes = np.where(
        labels.codes < 0, np.append(labels.classes.get_indexer(held.classes), -1)[held.codes], -1
    )
    if (codes < 0).all():
        raise ValueError(
            f"adata.obs[{key!r}] must give some otherwise unlabelled cells one of the labelled types."
        )
    return codes


def read_batches(adata: AnnData, key: str) -> Labels:
    """Read a column that every cell must have a value in."""
    values = _categorical(slots.column(adata.obs, key)).remove_unused_categories()
    blank = values.isna() | values.isin([value for value in values.categories if not _folded(value)])
    if blank.any():
        raise ValueError(
            f"adata.obs[{key!r}] is missing for {blank.sum()} cell(s). Fill it in or remove them."
        )
    _refuse_near_twins(values.categories, key)
    return Labels(values.codes.astype(np.int64), values.categories, values.categories)


def _categorical(column: pd.Series) -> pd.Categorical:
    values = pd.Categorical(column)
    plain = values.categories.tolist()
    if pd.api.types.infer_dtype(plain) in ("boolean", "integer", "floating", "mixed-integer-float"):
        # Plain numpy types, because h5ad cannot hold nullable categories.
        return pd.Categorical.from_codes(values.codes, pd.Index(plain), values.ordered)
    positions, names = pd.factorize(np.array([str(value) for value in plain], dtype=object))
    return pd.Categorical.from_codes(np.append(positions, -1)[values.codes], pd.Index(names), values.ordered)


def _colors(colors: Any) -> np.ndarray:
    """As text, which can be saved."""
    return np.array(
        [str(color) if isinstance(color, str) else to_hex(color) for color in colors], dtype=object
    )


def _folded(value: object) -> str:
    return str(value).strip().casefold()


def _refuse_near_twins(classes: pd.Index, key: str) -> None:
    seen: dict[str, object] = {}
    for value in classes:
        if (twin := seen.setdefault(_folded(value), value)) is not value:
            raise ValueError(
                f"adata.obs[{key!r}] has both {twin!r} and {value!r}, which differ only in case or "
                "outer spaces. Give them one spelling, or clearly different names."
            )
