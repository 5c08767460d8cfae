"""The one cache of graphs: a stored graph is used again only if the same input would give it."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from . import inherit, report, slots
from .model import migrate


@dataclass(frozen=True)
class Entry:
    """A graph's record for `uns`, and its arrays by their keys."""

    record: Mapping[str, Any]
    obsp: Mapping[str, sparse.csr_matrix]
    obsm: Mapping[str, np.ndarray] = field(default_factory=dict)
    key: str = ""

    def write(self, adata: AnnData) -> None:
        for slot in own_record(adata, self.key, self.record["tool"]).get("obsp", ()):
            adata.obsp.pop(slot, None)
        adata.obsp.update(self.obsp)
        adata.obsm.update(self.obsm)
        adata.uns[self.key] = dict(self.record)


@dataclass(frozen=True)
class Cache:
    """The place of one tool's graph under `uns[key]`, and the arguments that this call wants it built with."""

    adata: AnnData
    key: str
    tool: str
    arguments: Mapping[str, Any]
    # What is stored there; empty if nothing is.
    record: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def open(
        cls, adata: AnnData, key: str, tool: str, given: Mapping[str, Any], defaults: Mapping[str, Any]
    ) -> "Cache":
        record = own_record(adata, key, tool)
        return cls(
            adata, key, tool, inherit.resolve(adata, given, record.get("inputs", {}), defaults), record
        )

    def using(self, **arguments: Any) -> "Cache":
        return replace(self, arguments={**self.arguments, **arguments})

    def get(
        self, depends_on: tuple[Any, ...], build: Callable[[], Entry], labels: str | None = None
    ) -> Entry:
        """The stored graph if it was built from the same input, and otherwise a new one. Nothing is written.

        `labels` is a digest of the labels that guide the graph, or None if any will do.
        """
        fingerprint = digest(*depends_on)
        entry = self._stored(fingerprint) if labels in (None, self.record.get("labels")) else None
        if entry is None:
            if self.record:
                report.info(
                    f"Rebuilding the graph {self.key!r}: the cells, expression, labels or arguments have changed."
                )
            entry = build()
        keys = {
            name: np.array(list(getattr(entry, name)), dtype=object)
            for name in ("obsp", "obsm")
            if getattr(entry, name)
        }
        about = {"tool": self.tool, "inputs": slots.params(**self.arguments), "fingerprint": fingerprint}
        return replace(
            entry, record={**entry.record, **about, **keys, **slots.params(labels=labels)}, key=self.key
        )

    def _stored(self, fingerprint: str) -> Entry | None:
        adata, (obsp, obsm) = self.adata, (self.record.get(name, ()) for name in ("obsp", "obsm"))
        if (
            self.record.get("fingerprint") != fingerprint
            or {*obsp} - {*adata.obsp}
            or {*obsm} - {*adata.obsm}
        ):
            return None
        report.info(f"Using the graph under {self.key!r}.")
        graphs = {slot: sparse.csr_matrix(adata.obsp[slot]) for slot in obsp}
        return Entry(self.record, graphs, {slot: slots.representation(adata, slot) for slot in obsm})


def own_record(adata: AnnData, key: str, tool: str) -> Mapping[str, Any]:
    """The record under this key if this tool of ours made it; otherwise an empty one."""
    record = adata.uns.get(key)
    record = migrate.graph_record(record) if isinstance(record, Mapping) else {}
    return record if record.get("tool") == tool else {}


def digest(*parts: Any) -> str:
    """Of arrays, numbers and text."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(
            np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else f"{part};".encode()
        )
    return hashed.hexdigest()
