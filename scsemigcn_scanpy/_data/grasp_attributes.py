"""The batch, group and condition columns, checked against each other."""

import hashlib
from dataclasses import dataclass

import numpy as np
from anndata import AnnData

from .._graph.run import Run
from .._grasp import design
from .labels import Labels, Unlabeled, read_batches, read_labels


@dataclass(frozen=True)
class Attributes:
    """For batch, group and perhaps condition, the name of its column and what that holds."""

    keys: dict[str, str]
    labels: dict[str, Labels]

    def codes(self) -> dict[str, np.ndarray]:
        return {name: labels.codes for name, labels in self.labels.items()}

    def params(self) -> dict[str, str]:
        return {f"{name}_key": key for name, key in self.keys.items()}

    def fingerprint(self) -> str:
        return hashlib.sha256(b"".join(codes.tobytes() for codes in self.codes().values())).hexdigest()

    def filled(self, points: np.ndarray, empty: np.ndarray, run: Run) -> dict[str, np.ndarray]:
        """The codes, with missing groups predicted by scSemiGCN. Empty and unplaced cells get the group -1."""
        codes = self.codes()
        group = codes["group"] = np.where(empty, -1, codes["group"])
        if (group[~empty] < 0).any():
            # This imports torch-geometric, which takes seconds.
            from .._annotate.pipeline import fill_labels

            group[~empty] = fill_labels(
                points[~empty], group[~empty], codes["batch"][~empty], run.seed, run.device
            )
        self.refuse_confounded("group", group)
        return codes

    def refuse_confounded(self, name: str, codes: np.ndarray) -> None:
        """Refuse a group or condition that is never seen in two batches."""
        if design.confounded(self.labels["batch"].codes, codes):
            advice = "pass it as batch_key and leave out condition_key" if name == "condition" else None
            raise ValueError(
                f"obs[{self.keys['batch']!r}] and obs[{self.keys[name]!r}] are fully confounded: no {name} "
                f"occurs in two batches, so their effects cannot be separated. Add a batch that shares a {name} "
                f"with another, or {advice or 'choose a coarser column for one of them'}."
            )


def read_attributes(
    adata: AnnData, batch_key: str, group_key: str, condition_key: str | None, unlabeled: Unlabeled
) -> Attributes:
    keys = {"batch": batch_key, "group": group_key}
    labels = {"batch": read_batches(adata, batch_key), "group": read_labels(adata, group_key, unlabeled)}
    if condition_key is not None:
        keys["condition"], labels["condition"] = condition_key, read_batches(adata, condition_key)
    attributes = Attributes(keys, labels)
    for name, column in labels.items():
        if len(column.classes) < 2:
            raise ValueError(
                f"adata.obs[{keys[name]!r}] has only one {name}, so its effect cannot be separated from anything. "
                f"Pass a {name}_key with two or more values."
            )
    for name in list(labels)[1:]:
        # A few labels may each sit in one batch by chance; they are checked once the rest are filled in.
        if (labels[name].codes >= 0).mean() >= 1 / 3 and _in_every_batch(labels["batch"], labels[name]):
            attributes.refuse_confounded(name, labels[name].codes)
    group = labels["group"].codes
    if (
        condition_key is not None
        and (group >= 0).all()
        and design.confounded(labels["condition"].codes, group)
    ):
        raise ValueError(
            f"obs[{condition_key!r}] and obs[{group_key!r}] are fully confounded: no group occurs in two "
            "conditions, so their effects cannot be separated. Leave out condition_key."
        )
    return attributes


def _in_every_batch(batch: Labels, other: Labels) -> bool:
    return len(np.unique(batch.codes[other.codes >= 0])) == len(batch.classes)
