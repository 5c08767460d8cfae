"""The one gate for expression: which matrix, whether it is usable, and what its values are."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

from .._embed.space import Kind, Values
from .._linalg import blocks
from .._linalg.blocks import Block
from . import arguments, report, slots
from .chunks import Chunks
from .recognise import LARGEST_LOG, describe_log, recognise

T = TypeVar("T")


@dataclass(frozen=True)
class Source:
    """The user's choice of matrix, genes and, to override recognition, kind of values."""

    layer: str | None = None
    use_raw: bool = False
    mask_var: str | np.ndarray | None = None
    values: Kind | None = None

    def params(self) -> dict[str, Any]:
        return slots.params(**vars(self))

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Source":
        return cls(**{field.name: arguments[field.name] for field in fields(cls)})


@dataclass(frozen=True)
class Expression:
    """Checked expression, left where it is stored."""

    chunks: Chunks
    genes: pd.Index
    values: Values
    # What the values look like, whatever the user said.
    recognised: Kind
    stored_per_cell: float
    totals: np.ndarray
    empty: np.ndarray
    # Changes when the cells, their order, the genes or the values do.
    fingerprint: str

    @property
    def kind(self) -> Kind:
        return self.values.kind

    @property
    def names(self) -> np.ndarray:
        """The genes as text, which can be saved."""
        return np.array(self.genes.astype(str), dtype=object)

    def map(self, function: Callable[[Block], T]) -> list[T]:
        """`function(block)` for each chunk of cells, in order. It must not write to its block."""
        return self.chunks.map(lambda block, _: function(block))

    def rows(self, index: np.ndarray) -> Block:
        """The cells at these positions, in this order, in memory."""
        return self.chunks.rows(index)


def read_expression(adata: AnnData, source: Source) -> Expression:
    """Check the chosen matrix in one pass and recognise what it holds."""
    if source.values is not None:
        arguments.one_of("values", source.values, get_args(Kind))
    matrix, var, slot = _choose_matrix(adata, source)
    columns = _choose_columns(var, source.mask_var)
    genes = pd.Index(var.index if columns is None else var.index[columns], dtype=object)
    if getattr(matrix, "format", None) in ("csc", "coo"):
        # Slicing these by rows would read the whole matrix for every chunk.
        matrix = sparse.csr_matrix(matrix if sparse.issparse(matrix) else matrix.to_memory())
    chunks = Chunks(matrix, columns)
    sums, low, high, whole, stored = zip(*chunks.map(_scan), strict=True)
    totals, signatures = np.hstack(sums)
    slots.refuse_non_finite(adata, totals, slot)
    recognised = recognise(min(low), max(high), all(whole), totals)
    kind = source.values or recognised
    if kind != "scaled" and min(low) < 0:
        raise ValueError(f"adata.{slot} has negative values, so it is not {kind!r}. Pass values='scaled'.")
    if kind == "log" and max(high) > 2 * LARGEST_LOG:
        raise ValueError(f"adata.{slot} reaches {max(high):.0f}, so it is not 'log'. Pass values=None.")
    empty = (totals == 0) & (signatures == 0)
    if empty.all():
        raise ValueError(f"adata.{slot} holds only zeros. Choose another matrix with layer= or use_raw=.")
    report.info(f"Reading adata.{slot} as {kind!r} values; `values=` overrides that.")
    if kind == "scaled" and slot == "X" and ("counts" in adata.layers or adata.raw is not None):
        better = "layer='counts'" if "counts" in adata.layers else "use_raw=True"
        report.warning(f"adata.X is scaled. {better} is likely to give better results.")
    digest = hashlib.sha256(signatures.tobytes() + "\0".join([kind, *map(str, genes)]).encode())
    values = Values(kind, comparable=kind != "scaled")
    if kind == "log":
        values = describe_log(chunks.rows(np.flatnonzero(~empty)[:64]), max(high))
    return Expression(
        chunks, genes, values, recognised, sum(stored) / len(totals), totals, empty, digest.hexdigest()
    )


def _choose_matrix(adata: AnnData, source: Source) -> tuple[Any, Any, str]:
    if not isinstance(adata, AnnData):
        raise TypeError(f"Expected an AnnData, not {type(adata).__name__}.")
    if source.use_raw:
        if source.layer is not None or adata.raw is None:
            raise ValueError("use_raw=True needs adata.raw, and cannot be combined with layer=.")
        matrix, var, slot = adata.raw.X, adata.raw.var, "raw.X"
    elif source.layer is not None:
        matrix, var = slots.lookup(adata.layers, source.layer, "layers"), adata.var
        slot = f"layers[{source.layer!r}]"
    else:
        matrix, var, slot = adata.X, adata.var, "X"
    if matrix is None:
        raise ValueError(f"adata.X is None. Pass layer=, one of: {report.examples(adata.layers)}.")
    if 0 in matrix.shape:
        raise ValueError(f"adata.{slot} has {matrix.shape[0]} cells and {matrix.shape[1]} genes.")
    return matrix, var, slot


def _choose_columns(var: Any, mask_var: str | np.ndarray | None) -> np.ndarray | None:
    if mask_var is None:
        return None
    marks = slots.column(var, mask_var, "var") if isinstance(mask_var, str) else mask_var
    mask = arguments.mask("mask_var", marks, len(var.index), "genes")
    if not mask.any():
        raise ValueError("mask_var selects no genes.")
    return np.flatnonzero(mask)


def _scan(block: Block, _: slice) -> tuple[np.ndarray, float, float, bool, int]:
    values = blocks.stored(block)
    gene_weights = np.asarray(np.random.default_rng(0).uniform(1, 2, block.shape[1]), np.float32)
    with np.errstate(invalid="ignore", over="ignore"):
        sums = np.stack([blocks.row_sums(block), block @ gene_weights])
    whole = bool((np.rint(values) == values).all())
    return sums, values.min(initial=0), values.max(initial=0), whole, values.size
