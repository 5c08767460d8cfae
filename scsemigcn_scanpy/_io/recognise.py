"""What the numbers in a matrix are: counts, normalised, logged or scaled."""

import math

import numpy as np

from .._embed.space import Kind, Values
from .._linalg import blocks
from .._linalg.blocks import Block

# log2 of a million is just under 20, so no usual log transform gives more.
LARGEST_LOG = 20
BASES = (math.e, 2.0, 10.0)


def recognise(low: float, high: float, whole: bool, totals: np.ndarray) -> Kind:
    if low < 0:
        return "scaled"
    if whole:
        return "counts"
    return "normalised" if _spread(totals) < 1e-4 or high > LARGEST_LOG else "log"


def describe_log(some: Block, high: float) -> Values:
    """For logged cells, find the base that gives back counts, or the same total in each cell."""
    spreads = {}
    for base in BASES:
        if high * math.log(base) <= LARGEST_LOG:
            linear = Values("log", base).linear(some)
            spreads[base] = 0.0 if _whole_multiples(linear) else _spread(blocks.row_sums(linear))
    best = min(spreads, key=spreads.__getitem__, default=2.0)
    if spreads.get(best, 1) < 0.02:
        return Values("log", best)
    # The natural log of a million is 13.8.
    return Values("log", math.e if high < 14 else 2.0, comparable=False)


def _whole_multiples(some: Block) -> bool:
    """Whether most cells hold multiples of their smallest value, as counts do after any scaling."""
    rows = (row[row > 0] for row in blocks.dense(some))
    ratios = [np.unique(row / row.min())[1:20] for row in rows if row.size]
    # A wrong base turns 1, 2, 3 into fractions, but could hit one or two whole numbers by chance.
    whole = [np.abs(ratio - ratio.round()).max() < 0.02 for ratio in ratios if len(ratio) >= 3]
    return 2 * sum(whole) > len(ratios)


def _spread(totals: np.ndarray) -> float:
    totals = totals[totals > 0].astype(float)
    return float(totals.std() / totals.mean()) if totals.size > 1 else math.inf
