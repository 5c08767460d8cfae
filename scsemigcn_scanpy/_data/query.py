"""New cells against a fitted model: their genes matched by name, and their values made comparable."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from .._graph import blocks
from .._graph.blocks import Block
from . import report
from .expression import Expression
from .reduction import Reducer
from .values import Values

# The least share of the model's signal that the shared genes must carry.
LEAST_OVERLAP = 0.3


@dataclass(frozen=True)
class Aligned:
    """The model's reducer, made to read the `columns` of the query; all of them if None."""

    reducer: Reducer
    columns: np.ndarray | None

    def reduce(self, expression: Expression) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's place in the model's space, and whether it is empty on the model's genes."""
        points, empty = zip(*expression.map(partial(_reduce, self)), strict=True)
        return np.vstack(points), np.concatenate(empty)


def same_space(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    """Whether two models were fitted on the same cells, genes and seed, so that one pass serves both."""
    loadings = (model["reducer"]["projection"]["loadings"] for model in (first, second))
    return np.array_equal(first["genes"], second["genes"]) and np.array_equal(*loadings)


def align(expression: Expression, model: Mapping[str, Any], *, any_case: bool) -> Aligned:
    """Match the query's genes to the model's."""
    names = expression.genes
    reducer, genes = Reducer.from_arrays(model["reducer"]), pd.Index(model["genes"])
    found = _numbered(genes).get_indexer(_numbered(names))
    if any_case:
        folded = _numbered(genes.str.casefold()).get_indexer(_numbered(names.astype(str).str.casefold()))
        found = max(found, folded, key=lambda positions: (positions >= 0).sum())
    columns = np.flatnonzero(found >= 0)
    signal = reducer.projection.signal()
    share = signal[found[columns]].sum() / signal.sum()
    overlap = (
        f"The query has {len(columns)} of the reference's {len(genes)} genes, with {share:.0%} of its signal."
    )
    if share < LEAST_OVERLAP:
        raise ValueError(
            f"{overlap} That is too little. The reference has {report.examples(genes, 3)}; the query has "
            f"{report.examples(names, 3)}. Pass gene_symbols=, a column of query.var with such names."
        )
    (report.info if share > 0.9 else report.warning)(overlap)
    values = _comparable(expression.values, reducer.values)
    aligned = Reducer(values, reducer.projection.restricted(found[columns]))
    return Aligned(aligned, None if len(columns) == len(names) else columns)


def refuse_own_scaling(expression: Expression) -> None:
    """Centring on its own cells takes out of a query whatever they have in common, such as their type."""
    if expression.kind != "scaled":
        return
    means = sum(expression.map(lambda block: blocks.column_means(block) * block.shape[0])) / len(
        expression.totals
    )
    if np.median(np.abs(means)) < 0.1 / np.sqrt(len(expression.totals)):
        raise ValueError(
            "The query was centred on its own cells, so it cannot be compared with the reference. Give both as raw "
            "counts, through layer= or use_raw=. If the two were scaled together, pass values='scaled'."
        )


def _numbered(names: pd.Index) -> pd.MultiIndex:
    """Each name with how often it came before, so that repeated names pair off in order."""
    text = pd.Series(np.array(names.astype(str), dtype=object))
    return pd.MultiIndex.from_arrays([text, text.groupby(text, dropna=False).cumcount()])


def _comparable(query: Values, reference: Values) -> Values:
    """How to read the query so that it is on the reference's scale."""
    if query.comparable and reference.comparable:
        return query
    if query.kind == reference.kind:
        # Nothing in the values says how they were logged or scaled, so we take it to be the reference's way.
        return reference
    which = "reference" if query.comparable else "query"
    raise ValueError(
        f"The reference holds {reference.kind!r} values and the query {query.kind!r}, and those of the {which} "
        "cannot be turned back into counts. Give both as raw counts, through layer= or use_raw=, or process "
        "both in the same way."
    )


def _reduce(aligned: Aligned, block: Block) -> tuple[np.ndarray, np.ndarray]:
    block = block if aligned.columns is None else block[:, aligned.columns]
    return aligned.reducer(block), blocks.row_sums(blocks.apply(block, np.abs)) == 0
