"""The batch, group and condition columns as GRASP's covariates, checked against each other."""

from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from .._grasp.covariates import Covariate, Role, confounded
from .labels import Labels, Unlabeled, read_batches, read_labels

ROLES: dict[str, Role] = {"batch": "nuisance", "group": "identity", "condition": "condition"}


@dataclass(frozen=True)
class CovariateColumns:
    """By the name of each covariate, its column of `obs` and what that holds."""

    keys: dict[str, str]
    labels: dict[str, Labels]

    def covariates(self) -> list[Covariate]:
        return [Covariate(name, labels.codes, ROLES[name]) for name, labels in self.labels.items()]

    def params(self) -> dict[str, str]:
        return {f"{name}_key": key for name, key in self.keys.items()}

    def refuse_confounded(self, name: str, codes: np.ndarray) -> None:
        """Refuse a group or condition that is never seen in two batches."""
        if confounded(self.labels["batch"].codes, codes):
            advice = "pass it as batch_key and leave out condition_key" if name == "condition" else None
            raise ValueError(
                f"obs[{self.keys['batch']!r}] and obs[{self.keys[name]!r}] are fully confounded: no {name} "
                f"occurs in two batches, so their effects cannot be separated. Add a batch that shares a {name} "
                f"with another, or {advice or 'choose a coarser column for one of them'}."
            )


def read_columns(
    adata: AnnData,
    batch_key: str,
    group_key: str,
    condition_key: str | None,
    unlabeled: Unlabeled,
    *,
    min_groups: int,
) -> CovariateColumns:
    keys = {"batch": batch_key, "group": group_key}
    labels = {
        "batch": read_batches(adata, batch_key),
        "group": read_labels(adata, group_key, unlabeled, min_classes=min_groups),
    }
    if condition_key is not None:
        keys["condition"], labels["condition"] = condition_key, read_batches(adata, condition_key)
    return CovariateColumns(keys, labels)


def read_separable_columns(
    adata: AnnData, batch_key: str, group_key: str, condition_key: str | None, unlabeled: Unlabeled
) -> CovariateColumns:
    """Refuse covariates whose effects cannot be told apart."""
    columns = read_columns(adata, batch_key, group_key, condition_key, unlabeled, min_groups=2)
    keys, labels = columns.keys, columns.labels
    for name, column in labels.items():
        if len(column.classes) < 2:
            raise ValueError(
                f"adata.obs[{keys[name]!r}] has only one {name}, so its effect cannot be separated from anything. "
                f"Pass a {name}_key with two or more values."
            )
    for name in list(labels)[1:]:
        # A few labels may each sit in one batch by chance; they are checked once the rest are filled in.
        if (labels[name].codes >= 0).mean() >= 1 / 3 and _in_every_batch(labels["batch"], labels[name]):
            columns.refuse_confounded(name, labels[name].codes)
    group = labels["group"].codes
    if condition_key is not None and (group >= 0).all() and confounded(labels["condition"].codes, group):
        raise ValueError(
            f"obs[{condition_key!r}] and obs[{group_key!r}] are fully confounded: no group occurs in two "
            "conditions, so their effects cannot be separated. Leave out condition_key."
        )
    return columns


def _in_every_batch(batch: Labels, other: Labels) -> bool:
    return len(np.unique(batch.codes[other.codes >= 0])) == len(batch.classes)
