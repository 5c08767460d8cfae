"""Which cells are of no known type. Fitting, mapping, suggesting cells and GRASP all ask here."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .._linalg import csr
from .._linalg.run import Run
from .._linalg.sampling import stratified_sample
from . import model
from .labels import count_labels, type_members
from .markers import compare_markers
from .populations import Populations, find_populations, join_populations, touching
from .profiles import Profiles, Sample

SAMPLE = 5000
GENES = 10


@dataclass(frozen=True)
class Subjects:
    """The cells to assess."""

    # On axes that were fitted to them, before batch correction.
    points: np.ndarray
    empty: np.ndarray
    batch: np.ndarray
    # Gives the features of some of these cells, or of others that were read already.
    read: Callable[[np.ndarray], Sample]


@dataclass(frozen=True)
class Assessment:
    # For each cell: the chance that it is of no known type, and its unassigned population or -1.
    novelty: np.ndarray
    population: np.ndarray
    # For each unassigned population, the positions of the genes that it has beyond its nearest type, and lacks.
    gained: np.ndarray
    lost: np.ndarray
    types: Profiles

    @property
    def unassigned(self) -> np.ndarray:
        return self.novelty > 0.5


@dataclass(frozen=True)
class Reference:
    """What a fitted model knows, for cells that have no labels."""

    types: Profiles
    # For each new cell, the novelty of the fitted cells that it is nearest to.
    novelty: np.ndarray


def assess(
    subjects: Subjects, corrected: np.ndarray, calls: np.ndarray, known: np.ndarray | Reference, run: Run
) -> Assessment:
    """`known` is the cells' labels, with -1 for none, or a reference."""
    if isinstance(known, Reference) and subjects.empty.all():
        none = np.zeros((0, GENES), np.int64)
        return Assessment(np.ones(len(calls), np.float32), np.full(len(calls), -1), none, none, known.types)
    codes = np.full(len(calls), -1) if isinstance(known, Reference) else known
    n_classes = len(known.types.mean) if isinstance(known, Reference) else known.max() + 1
    found = _cluster(subjects, calls, codes >= 0, run)
    populations = Populations.of(found, calls, n_classes, subjects.batch)
    labels, touches = (
        count_labels(populations, codes >= 0, subjects.batch),
        touching(corrected, populations, run),
    )

    members = type_members(populations, labels, calls, codes)
    strata = np.where(found < 0, -1, np.where(members >= 0, members, n_classes + found))
    sample = subjects.read(stratified_sample(strata, SAMPLE, run.random()))
    types = known.types if isinstance(known, Reference) else sample.profiles(members, n_classes)
    markers = compare_markers(populations, sample.profiles(found, len(populations.sizes)), types)
    chance = model.chance_unknown(
        model.gather_evidence(populations, markers, labels, touches), model.WEIGHTS[sample.kind]
    )
    if isinstance(known, Reference):
        chance = np.maximum(chance, csr.normalised(csr.membership(found)) @ known.novelty)

    joined = join_populations(touches, populations.sizes, chance > 0.5)
    average = csr.normalised(csr.membership(joined).multiply(populations.sizes).tocsr())
    observed, expected = average @ markers.observed, average @ markers.expected
    gained, lost = (
        np.argsort(-np.minimum(a, a - b), axis=1)[:, :GENES]
        for a, b in ((observed, expected), (expected, observed))
    )
    return Assessment(
        np.append(chance, 1)[found].astype(np.float32), np.append(joined, -1)[found], gained, lost, types
    )


def _cluster(subjects: Subjects, calls: np.ndarray, labelled: np.ndarray, run: Run) -> np.ndarray:
    """Each cell's population, or -1 if it is empty. Batches without labels are clustered apart, as a query is."""
    found, reached = np.full(len(calls), -1), np.isin(subjects.batch, subjects.batch[labelled])
    for cells in (np.flatnonzero(part & ~subjects.empty) for part in (reached, ~reached)):
        found[cells] = found.max() + 1 + find_populations(subjects.points[cells], calls[cells], run)
    return found
