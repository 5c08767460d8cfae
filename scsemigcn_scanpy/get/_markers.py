"""The genes behind each type's call."""

import numpy as np
import pandas as pd
from anndata import AnnData

from .._annotate.markers import contributions, group_contrast
from .._embed.projection import TOTAL
from .._embed.space import GeneSpace, Kind
from .._io import arguments, inherit, runtime, slots
from .._io.expression import Source, read_expression
from .._io.inherit import INHERIT, Inherit
from .._linalg import blocks
from .._linalg.sampling import stratified_sample

CELLS = 8000


def markers(
    adata: AnnData,
    n_genes: int = 10,
    *,
    key: str = "scsemigcn",
    layer: str | Inherit | None = INHERIT,
    use_raw: bool | Inherit = INHERIT,
    values: Kind | Inherit | None = INHERIT,
    rng: runtime.Seed = 0,
) -> pd.DataFrame:
    """List the genes that drive each type's call.

    A linear model on the reduced cells is fitted to the calls. A gene's score is how much its higher
    expression in the type adds to that model's log odds for the type, weighted by how specific it is.

    Parameters
    ----------
    adata
        Cells annotated by `tl.scsemigcn` or `tl.map_query`. At most about 8,000 are read.
    n_genes
        How many genes to list for each type.
    key
        The `key_added` of the annotation.
    layer, use_raw, values
        The matrix to read; by default the one that was annotated.
    rng
        A seed or a generator.

    Returns
    -------
    A table with a row for each type and gene, best first, in the columns of `scanpy.get.rank_genes_groups_df`:
    `group`, `names`, `scores`, `logfoldchanges`, `pct_nz_group` and `pct_nz_reference`. The last three are
    missing for scaled values. `table.groupby("group", observed=True)["names"].agg(list).to_dict()` is the
    `var_names` of `scanpy.pl.dotplot`.
    """
    n_genes, seed = arguments.count("n_genes", n_genes), runtime.read_seed(rng)
    params = slots.result(adata, key, "tl.scsemigcn")["params"]
    given = {"layer": layer, "use_raw": use_raw, "values": values}
    expression = read_expression(adata, Source.of(inherit.resolve(adata, given, params, inherit.SOURCE)))
    calls = pd.Categorical(slots.column(adata.obs, key).where(~expression.empty)).remove_unused_categories()
    if len(calls.categories) < 2:
        raise ValueError(f"Markers set types against each other, and adata.obs[{key!r}] has fewer than two.")
    cells = stratified_sample(calls.codes.astype(np.int64), CELLS, np.random.default_rng(seed))
    codes, sample = calls.codes[cells].astype(np.int64), expression.values.linear(expression.rows(cells))
    scores = contributions(
        sample, codes, GeneSpace.fit(sample, expression.names, expression.values, seed).projection
    )

    group = np.repeat(np.arange(len(scores)), min(n_genes, scores.shape[1]))
    gene = np.argsort(-scores, axis=1, kind="stable")[:, :n_genes].ravel()
    table = pd.DataFrame({"group": pd.Categorical.from_codes(group, calls.categories)})
    table["names"], table["scores"] = expression.genes[gene], scores[group, gene]
    table[["logfoldchanges", "pct_nz_group", "pct_nz_reference"]] = np.nan
    if expression.kind != "scaled":
        inside, outside = np.expm1(group_contrast(blocks.log_normalise(sample, TOTAL), codes))[:, group, gene]
        table["logfoldchanges"] = np.log2((inside + 1e-9) / (outside + 1e-9))
        found = group_contrast(blocks.apply(sample, np.sign), codes)
        table["pct_nz_group"], table["pct_nz_reference"] = found[:, group, gene]
    return table[table["scores"] > 0].reset_index(drop=True)
