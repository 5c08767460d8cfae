"""Counts with planted cell types, batches, conditions and continuous factors."""

from __future__ import annotations

import numpy as np
import pandas as pd
from anndata import AnnData
from scipy import sparse

_CHUNK = 2048
_INVERSE_DISPERSION = 8.0


def simulate(
    n_cells: int = 2000,
    n_genes: int = 1000,
    *,
    n_groups: int = 5,
    n_batches: int = 3,
    n_conditions: int = 1,
    n_hidden: int = 2,
    group_effect: float = 1.0,
    batch_effect: float = 0.5,
    condition_effect: float = 0.7,
    hidden_effect: float = 0.5,
    imbalance: float = 0.5,
    depth: float = 1500.0,
    labelled: float = 0.05,
    rng: int | np.random.Generator | None = 0,
) -> AnnData:
    """Simulate sparse single-cell counts whose sources of variation are known.

    Each factor adds to the log mean of some genes: a cell type, a condition or a hidden factor moves
    about 15% of them, and a batch moves all. Counts are negative binomial around those means.

    Parameters
    ----------
    n_cells, n_genes
        The size of the matrix.
    n_groups, n_batches
        The numbers of cell types and of batches. Each gets at least one cell.
    n_conditions
        With more than one, the batches are samples, dealt in turn to the conditions.
    n_hidden
        The number of continuous factors, which are independent of everything else.
    group_effect, batch_effect, condition_effect, hidden_effect
        The standard deviation of the log fold change of a gene that the factor moves. The batches
        differ more than the types once `batch_effect` is above 0.4 times `group_effect`.
    imbalance
        How unevenly the types are spread, overall and between batches. 0 is even.
    depth
        The typical number of counts in a cell.
    labelled
        The share of each type, and at least one cell, that keeps its type in `obs["label"]`.
    rng
        A seed or a generator.

    Returns
    -------
    An AnnData with these slots:

    `X`
        Counts, as a float32 CSR matrix.
    `obs["cell_type"]`, `obs["batch"]`
        The true type (`type_0`, ...) and the batch (`batch_0`, ...).
    `obs["label"]`
        The type of a few cells, and missing for the others.
    `obs["condition"]`
        `control`, `treated`, `treated_2`, ...; only with more than one condition.
    `obs["hidden_0"]`, ...
        The continuous factors.
    `varm["group_effect"]`, `["batch_effect"]`, `["condition_effect"]`, `["hidden_effect"]`
        The planted natural-log fold changes, with one column for each level or factor.

    Examples
    --------
    >>> simulate(300, 100, n_groups=3).shape
    (300, 100)
    """
    if min(n_genes, n_groups, n_batches, n_conditions) < 1 or n_hidden < 0:
        raise ValueError(
            "n_genes, n_groups, n_batches and n_conditions must be at least 1, n_hidden at least 0."
        )
    if n_cells < max(n_groups, n_batches):
        raise ValueError(
            f"{n_cells} cells cannot fill {n_groups} types and {n_batches} batches. Raise n_cells."
        )
    if n_conditions > n_batches:
        raise ValueError("Each condition needs a batch of its own: raise n_batches to n_conditions or more.")
    if not 0 <= labelled <= 1 or not depth > 0:
        raise ValueError("labelled must be between 0 and 1, and depth must be positive.")
    random = np.random.default_rng(rng)

    batch = random.permutation(np.arange(n_cells) % n_batches)
    group = _draw_groups(batch, n_groups, imbalance, random)
    condition = batch % n_conditions
    hidden = random.standard_normal((n_cells, n_hidden))

    def effect(levels: int, size: float, share: float) -> np.ndarray:
        return size * random.standard_normal((levels, n_genes)) * (random.random((levels, n_genes)) < share)

    effects = {
        "group_effect": effect(n_groups, group_effect, 0.15),
        "batch_effect": effect(n_batches, batch_effect, 1.0),
        "condition_effect": effect(n_conditions, condition_effect, 0.15),
        "hidden_effect": effect(n_hidden, hidden_effect, 0.15),
    }
    effects["condition_effect"][0] = 0
    baseline = 1.3 * random.standard_normal(n_genes)
    library = depth * np.exp(0.2 * random.standard_normal(n_batches)[batch] + random.normal(0, 0.3, n_cells))

    chunks = []
    for start in range(0, n_cells, _CHUNK):
        rows = slice(start, start + _CHUNK)
        log_mean = baseline + hidden[rows] @ effects["hidden_effect"]
        for name, codes in (("group", group), ("batch", batch), ("condition", condition)):
            log_mean += effects[f"{name}_effect"][codes[rows]]
        chunks.append(_draw_counts(log_mean, library[rows], random))

    types = [f"type_{i}" for i in range(n_groups)]
    obs = pd.DataFrame(index=[f"cell_{i}" for i in range(n_cells)])
    obs["cell_type"] = pd.Categorical.from_codes(group, types)
    obs["label"] = pd.Categorical.from_codes(_keep_some(group, labelled, random), types)
    obs["batch"] = pd.Categorical.from_codes(batch, [f"batch_{i}" for i in range(n_batches)])
    if n_conditions > 1:
        names = ["control", "treated", *(f"treated_{i}" for i in range(2, n_conditions))]
        obs["condition"] = pd.Categorical.from_codes(condition, names)
    for i in range(n_hidden):
        obs[f"hidden_{i}"] = hidden[:, i]
    return AnnData(
        sparse.vstack(chunks, format="csr"),
        obs=obs,
        var=pd.DataFrame(index=[f"gene_{i}" for i in range(n_genes)]),
        varm={name: values.T.astype(np.float32) for name, values in effects.items() if len(values)},
    )


def _draw_groups(
    batch: np.ndarray, n_groups: int, imbalance: float, random: np.random.Generator
) -> np.ndarray:
    """Draw each cell's type from its batch's own proportions."""
    log_share = random.standard_normal(n_groups) + random.standard_normal((batch.max() + 1, n_groups))
    group = np.argmax(imbalance * log_share[batch] + random.gumbel(size=(len(batch), n_groups)), axis=1)
    group[random.choice(len(batch), n_groups, replace=False)] = np.arange(n_groups)
    return group


def _draw_counts(log_mean: np.ndarray, library: np.ndarray, random: np.random.Generator) -> sparse.csr_matrix:
    """Draw gamma-Poisson counts that sum to about `library` in each cell."""
    mean = np.exp(log_mean - log_mean.max(axis=1, keepdims=True))
    mean *= (library / mean.sum(axis=1))[:, None]
    rate = random.gamma(_INVERSE_DISPERSION, mean / _INVERSE_DISPERSION)
    return sparse.csr_matrix(random.poisson(rate).astype(np.float32))


def _keep_some(group: np.ndarray, share: float, random: np.random.Generator) -> np.ndarray:
    """Replace all but a share of each type's codes by -1."""
    kept = np.full_like(group, -1)
    for code in np.unique(group):
        members = np.flatnonzero(group == code)
        kept[random.choice(members, max(1, round(share * len(members))), replace=False)] = code
    return kept
