"""The GRASP benchmark.

    python -m benchmarks.grasp DATA CACHE [CHECK ...] [--seeds 0 1 2]

The peers' results are read from CACHE if `benchmarks.grasp_peers` has put them there. The check `scib` only
prints scores: run `leakage` here first, and then the step `scib` there.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import pandas as pd
import scanpy as sc

from benchmarks import grasp_checks as checks

USUAL = ("leakage", "reconstruction", "withheld", "subtypes", "counterfactual", "unlabelled_type", "nested")
OTHERS = ("scib", "peers", "new_cells", "note", "note_counterfactual", "ablation", "large", "graphs")


def measure(check: str, data: Path, cache: Path, seeds: list[int]) -> pd.DataFrame:
    """A row for each figure and seed, and a column for each data set."""
    rows = []
    if check == "scib":
        for path in sorted(cache.glob("*.csv")):
            name, method = path.stem.split(".")
            rows.append((method, name, "scIB total", pd.read_csv(path)["Total"].item()))
    else:
        rows = [(seed, *row) for seed in seeds for row in getattr(checks, check)(data, cache, seed)]
    table = pd.DataFrame(rows, columns=["run", "set", "figure", "value"])
    table = table.pivot_table("value", ["figure", "run"], "set", sort=False).sort_index()
    return table if check in ("ablation", "large", "graphs") else table.assign(mean=table.mean(axis=1))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("cache", type=Path)
    parser.add_argument("checks", nargs="*", default=USUAL, help=f"by default {USUAL}; also {OTHERS}")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    args = parser.parse_args()
    if unknown := set(args.checks) - {*USUAL, *OTHERS}:
        parser.error(f"no such check: {sorted(unknown)}")
    args.cache.mkdir(parents=True, exist_ok=True)
    sc.settings.verbosity = "error"
    # Pay for imports and first calls before anything is timed.
    checks.sg.tl.grasp(checks.sg.datasets.simulate(200, 100), "batch", "label", max_epochs=1)
    for check in args.checks:
        table = measure(check, args.data, args.cache, args.seeds)
        print(f"\n{check}\n{table.round(3).to_string()}", flush=True)
