"""The open-set model: the chance that a population is of no known type.

It can be so in four ways, each a logistic regression:

distinct     It differs from its type by more than the batch explains.
foreign      Even the best populations of its batch lack their markers.
collapsed    Distinct populations of its batch share a name, and are unlike that type.
passed_over  It is a close relative, and got no labels while the rest of its batch got many.

`python -m benchmarks.openset` fits the weights to trials in which types were left out, and
 docs/unknown-types.md has their error rates.
"""

from typing import TypeAlias

import numpy as np
from scipy.special import expit

from .labels import LabelCounts
from .markers import PRIOR_TYPES, Markers
from .populations import Populations, join_populations

Evidence: TypeAlias = dict[str, np.ndarray]
Weights: TypeAlias = dict[str, dict[str, float]]

# By the kind of features: genes, or the axes of `use_rep`, which differ more inside a type.
WEIGHTS: dict[str, Weights] = {
    "genes": {
        "distinct": {
            "one": -4.1,
            "lost": 6.1,
            "mismatch": 5.4,
            "lost_beyond_best": 7.2,
            "lost_beyond_touching": -9.9,
            "lost_by_others": -18.0,
            "few_labels": -4.3,
            "few_cells": -1.8,
        },
        "foreign": {"one": -12.7, "lost_by_best": 17.6, "few_cells": -4.9},
        "collapsed": {"one": -17.8, "split_and_unlike": 28.9},
        "passed_over": {"one": -5.8, "many_labels": 4.8},
    },
    "axes": {
        "distinct": {
            "one": -2.8,
            "lost": 8.5,
            "mismatch": 1.3,
            "lost_beyond_best": 4.8,
            "lost_beyond_touching": -10.9,
            "lost_by_others": -11.6,
            "few_labels": -2.1,
            "few_cells": -1.3,
        },
        "foreign": {"one": -10.2, "lost_by_best": 13.9, "few_cells": -1.1},
        "collapsed": {"one": -7.2, "split_and_unlike": 14.8},
        "passed_over": {"one": -6.2, "many_labels": 5.7},
    },
}
# What the other types of a batch are taken to lose of their markers, if it has none.
USUAL_LOSS = 0.25
# A smaller population is no yardstick for others.
YARDSTICK_CELLS = 10


def gather_evidence(
    populations: Populations, markers: Markers, labels: LabelCounts, touches: np.ndarray
) -> Evidence:
    lost, sizes, own = markers.lost, populations.sizes, np.eye(len(markers.lost), dtype=bool)
    overlap = populations.batches @ populations.batches.T
    together = overlap > 0.2 * overlap.diagonal()[:, None]
    rivals = own | (together & populations.same_call & (sizes >= YARDSTICK_CELLS))
    split = (rivals * sizes * markers.distances).sum(1) / (rivals @ sizes)
    # Populations that touch and lack labels together were to be expected to have all of theirs.
    parts = join_populations(touches, sizes, labels.support <= 0)
    region = np.where(parts < 0, labels.expected, np.bincount(parts + 1, labels.expected)[parts + 1])
    order = np.argsort(lost)
    cells = (together * sizes)[:, order].cumsum(1)
    return {
        "one": np.ones(len(lost)),
        "lost": lost,
        "mismatch": markers.mismatch,
        "lost_beyond_best": lost - np.where(rivals, lost, 1).min(1),
        # A gradient that leads to a better fit is variation inside the type.
        "lost_beyond_touching": (rivals * touches * (lost[:, None] - lost)).max(1),
        # Whether the cells of the batch that share a name are distinct populations, and not like their types either.
        "split_and_unlike": together * sizes @ (split * markers.mismatch) / (together @ sizes),
        "lost_by_others": (markers.others @ lost + PRIOR_TYPES * USUAL_LOSS)
        / (markers.others.sum(1) + PRIOR_TYPES),
        # The lower quartile over the cells of its batch.
        "lost_by_best": lost[order][(cells < cells[:, -1:] / 4).sum(1)],
        "few_cells": 1 / sizes,
        # Where few labels were to be expected, having none means little.
        "few_labels": labels.reached * 3 / (3 + region),
        "many_labels": labels.expected / (20 + labels.expected),
        # A known type is as likely to be labelled in this population as not.
        "support": np.logaddexp(labels.support, 0),
    }


def chance_unknown(evidence: Evidence, weights: Weights) -> np.ndarray:
    odds = [sum(weight * evidence[name] for name, weight in way.items()) for way in weights.values()]
    return 1 - np.prod(expit(evidence["support"] - np.array(odds)), axis=0)
