"""The attribute graphs: one for each covariate, whose edges join cells that are alike in it."""

from collections.abc import Sequence

import numpy as np
import torch
from scipy import sparse

from .._graph.attribute import cross_batch_graph, cross_label_graph
from .covariates import Covariate, strata, with_role


def graph_name(covariates: Sequence[Covariate], covariate: Covariate, *, swapped: bool = False) -> str:
    """The graph that feeds this covariate's GNN. Averaging across the nuisances leaves the identity, and so on."""
    if covariate.role == "condition":
        return f"within_{covariate.name}"
    crossed = with_role(covariates, "nuisance" if (covariate.role == "identity") != swapped else "identity")
    return "_".join(["cross", *(each.name for each in crossed)])


def attribute_graphs(
    points: np.ndarray, covariates: Sequence[Covariate], k: int, device: torch.device
) -> dict[str, sparse.csr_matrix]:
    """By `graph_name`."""
    (identity,), nuisance = with_role(covariates, "identity"), strata(covariates, "nuisance")
    graphs = {
        graph_name(covariates, identity): cross_batch_graph(points, nuisance, k, device, identity.codes),
        graph_name(covariates, covariates[0]): cross_label_graph(points, identity.codes, k, device),
    }
    for condition in with_role(covariates, "condition"):
        graphs[graph_name(covariates, condition)] = cross_label_graph(
            points, nuisance, k, device, condition.codes
        )
    return graphs
