"""New cells against a fitted model: their genes matched by name, and their values made comparable."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from .._embed.space import CoordinateSpace, GeneSpace, Values
from .._linalg import blocks
from . import report, slots
from .expression import Expression, Source, read_expression

# The least share of the model's signal that the shared genes must carry.
LEAST_OVERLAP = 0.3


@dataclass(frozen=True)
class Matched:
    """The model's space, made to read the `columns` of the query; all of them if None."""

    space: GeneSpace
    columns: np.ndarray | None
    # The positions of those among the model's genes.
    shared: np.ndarray


@dataclass(frozen=True)
class Query:
    """New cells, of which each model reads what it was fitted on."""

    adata: AnnData
    source: Source
    gene_symbols: str | None
    use_rep: str | None
    batch: np.ndarray

    @cached_property
    def expression(self) -> Expression:
        expression = read_expression(self.adata, self.source)
        if self.source.values is None:
            refuse_own_scaling(expression)
        if self.gene_symbols is None:
            return expression
        var = self.adata.raw.var if self.source.use_raw else self.adata.var
        return replace(expression, genes=pd.Index(slots.column(var, self.gene_symbols, "var"), dtype=object))

    def matched(self, space: GeneSpace) -> Matched:
        return match_genes(self.expression, space, any_case=self.gene_symbols is not None)

    def coordinates(self, space: CoordinateSpace) -> np.ndarray:
        if self.use_rep is None:
            raise ValueError(
                f"The reference was fitted on obsm[{space.use_rep!r}]. Pass use_rep=, the query's cells on those "
                "same axes. An embedding that was fitted to the query alone will not do."
            )
        points = slots.representation(self.adata, self.use_rep)
        if points.shape[1] != len(space.centre):
            raise ValueError(
                f"The reference was fitted on obsm[{space.use_rep!r}] with {len(space.centre)} dimensions, and "
                f"the query's has {points.shape[1]}. Put the query in the reference's space."
            )
        return points


def match_genes(expression: Expression, space: GeneSpace, *, any_case: bool) -> Matched:
    names, genes = expression.genes, pd.Index(space.genes)
    found = _numbered(genes).get_indexer(_numbered(names))
    if any_case:
        folded = _numbered(genes.str.casefold()).get_indexer(_numbered(names.astype(str).str.casefold()))
        found = max(found, folded, key=lambda positions: (positions >= 0).sum())
    columns = np.flatnonzero(found >= 0)
    signal = space.projection.signal()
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
    shared = found[columns]
    space = GeneSpace(
        space.genes[shared], _comparable(expression.values, space.values), space.projection.restricted(shared)
    )
    return Matched(space, None if len(columns) == len(names) else columns, shared)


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
