"""GRASP from start to end: reduce, predict the missing groups, link, train and embed."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from .._annotate.settings import PRESETS
from .._annotate.supervision import Supervision
from .._embed.projection import TOTAL
from .._grasp import fit, graphs
from .._grasp.covariates import Covariate, joint, strata, with_role
from .._grasp.probe import quick_leakage
from .._grasp.settings import Settings
from .._grasp.target import make_target
from .._grasp.train import TrainingCells
from .._io.cache import Cache, Entry
from .._io.cells import Cells
from .._io.graph_request import SIMLR_ARGUMENTS, GraphRequest
from .._io.graphs import SIMLR
from .._io.grasp_request import GraspRequest
from .._io.model import convert
from .._linalg import blocks
from .._linalg.sampling import stratified_sample
from .annotate import annotate
from .reduce import Reduced, reduce

# The training sample is read into memory with all its genes, so deep or dense data gives a smaller one.
TRAINING_CELLS, TRAINING_VALUES = 20_000, 2**26


@dataclass(frozen=True)
class Decomposed:
    latents: dict[str, np.ndarray]
    # Latents by covariates.
    leakage: np.ndarray
    fitted: fit.Fitted
    model: dict[str, Any]
    graphs: Entry


def decompose(request: GraspRequest, genes: int | np.ndarray, settings: Settings) -> Decomposed:
    expression, run = request.expression, request.run
    reduced = reduce(Cells(expression), run)
    covariates = _completed(request, reduced)
    entry = _graphs(request, reduced, covariates)
    names = {
        each.name: graphs.graph_name(covariates, each, swapped=settings.swap_graphs) for each in covariates
    }
    edges = {name: entry.obsp[request.slot(graph)] for name, graph in names.items()}

    fitted = fit.fit(_training_cells(request, reduced.points, covariates, edges, genes), settings, run)
    latents = fitted.embedder(reduced.points, run)

    levels = {name: labels.classes for name, labels in request.columns.labels.items()}
    total = float(np.median(expression.totals[~expression.empty]))
    model = convert.pack_grasp(reduced.space, fitted.embedder, fitted.generator, levels, total)
    return Decomposed(
        latents, quick_leakage(list(latents.values()), covariates, run.seed), fitted, model, entry
    )


def attribute_graphs(request: GraspRequest) -> Entry:
    reduced = reduce(Cells(request.expression), request.run)
    return _graphs(request, reduced, _completed(request, reduced))


def _completed(request: GraspRequest, reduced: Reduced) -> list[Covariate]:
    """The covariates, with the missing identities predicted. Empty cells get -1.

    Each unassigned population is a further level, since a discriminator would scatter it among the known ones.
    """
    covariates, empty = request.columns.covariates(), request.expression.empty
    (identity,) = with_role(covariates, "identity")
    codes = identity.codes
    if (codes[~empty] < 0).any():
        cells = Cells(request.expression, strata(covariates, "nuisance"))
        unstored = GraphRequest(cells, request.run, Cache(AnnData(), SIMLR, SIMLR, SIMLR_ARGUMENTS), None, {})
        calls = annotate(
            unstored, Supervision.from_codes(codes), PRESETS["default"], reduced=reduced
        ).result.calls
        population = calls.openset.population
        codes = np.where(
            codes >= 0,
            codes,
            np.where(population >= 0, identity.n_levels + population, calls.proba.argmax(1)),
        )
    codes = np.where(empty, -1, codes)
    request.columns.refuse_confounded(identity.name, codes)
    return [replace(each, codes=codes) if each is identity else each for each in covariates]


def _graphs(request: GraspRequest, reduced: Reduced, covariates: list[Covariate]) -> Entry:
    cache, points = request.cache, reduced.points if request.points is None else request.points
    k, fingerprint = cache.arguments["n_neighbors"], request.expression.fingerprint

    def build() -> Entry:
        built = graphs.attribute_graphs(points, covariates, k, request.run.device)
        record = {"params": request.params(), "expression": fingerprint}
        return Entry(record, {request.slot(name): graph for name, graph in built.items()})

    keys, codes = request.columns.keys.values(), (each.codes for each in covariates)
    return cache.get((fingerprint, request.points, k, request.run.seed, *keys, *codes), build)


def _training_cells(
    request: GraspRequest,
    reduced: np.ndarray,
    covariates: list[Covariate],
    edges: dict[str, sparse.csr_matrix],
    genes: int | np.ndarray,
) -> TrainingCells:
    """A sample of the cells with the expression of the decoded genes. Its neighbours come from all cells."""
    expression = request.expression
    groups = np.where(expression.empty, -1, strata(covariates))
    most = int(np.clip(TRAINING_VALUES // expression.stored_per_cell, TRAINING_CELLS // 4, TRAINING_CELLS))
    chosen = stratified_sample(groups, most, request.run.random())
    sample = expression.rows(chosen)
    if expression.kind == "normalised":
        sample = blocks.log_normalise(sample, TOTAL)
    target = make_target(sample, joint(groups[chosen]), genes, counts=expression.kind == "counts")
    return TrainingCells(reduced, covariates, edges, chosen, target)
