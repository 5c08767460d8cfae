"""What the number of labels in a population says about it."""

from dataclasses import dataclass

import numpy as np

from .._linalg import csr
from .populations import Populations

# An unknown type gets labels by mistake, at this share of the rate of a known one.
ODD_RATE = 0.03


@dataclass(frozen=True)
class LabelCounts:
    """The arrays have a row for each population, but for the last."""

    # The log likelihood ratio of its labels: that it is labelled as its type is, against only by mistake.
    support: np.ndarray
    # How many labels it would have if those of its batches were drawn at random, and its share in such batches.
    expected: np.ndarray
    reached: np.ndarray
    # For each cell, the share of its batch that is labelled.
    rates: np.ndarray


def count_labels(populations: Populations, labelled: np.ndarray, batch: np.ndarray) -> LabelCounts:
    sizes, counts = populations.sizes, csr.membership(populations.codes) @ labelled.astype(float)
    rates = np.bincount(batch, labelled) / np.maximum(np.bincount(batch), 1)
    expected, reached = sizes * (populations.batches @ rates), populations.batches @ (rates > 0)
    peers = populations.same_call & (counts > 0) & ~np.eye(len(sizes), dtype=bool)
    # The population that has most labels of a type is that type.
    foremost = counts >= (peers * counts).max(1)
    usual = np.where(foremost, counts, sizes * (peers @ counts) / np.maximum(peers @ sizes, 1))
    support = np.where(counts > 0, -counts * np.log(ODD_RATE) - (1 - ODD_RATE) * usual, -np.inf)
    return LabelCounts(support, expected, reached, rates[batch])


def type_members(
    populations: Populations, labels: LabelCounts, calls: np.ndarray, codes: np.ndarray
) -> np.ndarray:
    """The type of the cells that define one, and -1 for the others.

    These are the cells of that call in the populations that its labels vouch for. A type that leads no such population
    is all the cells of that call in the batches with labels, unless they are far more than its labels account for.
    """
    labelled, supported, n_classes = codes >= 0, labels.support > 0, populations.calls.shape[1]
    pair = (populations.codes + 1) * n_classes + calls
    vouched = np.append(supported, False)[populations.codes] & np.isin(pair, pair[labelled])
    accounted = np.bincount(codes[labelled], 1 / labels.rates[labelled], n_classes)
    whole = np.bincount(calls, labels.rates > 0, n_classes) <= 2 * accounted
    whole[populations.calls.argmax(1)[supported]] = False
    return np.where(
        vouched | (whole[calls] & (labels.rates > 0)) | (labelled & ~np.isin(calls, calls[vouched])),
        calls,
        -1,
    )
