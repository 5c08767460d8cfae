"""The annotation benchmark: python -m benchmarks.annotation DATA [PROTOCOL ...]"""

import argparse
import inspect
import warnings
from pathlib import Path

import pandas as pd
import scanpy as sc

from benchmarks import protocols, real_labels, studies, tasks
from benchmarks.trial import Trial

PROTOCOLS = {
    name: function
    for module in (protocols, real_labels, studies)
    for name, function in inspect.getmembers(module, inspect.isfunction)
    if function.__module__ == module.__name__ and not name.startswith("_")
}
TASKS = {
    "missing_type": tasks.TRANSFER,
    "every_batch": tasks.REAL_BATCHES,
    **dict.fromkeys(("sorted_samples", "lopsided", "whole_clusters"), tasks.SIX),
}


def measure(protocol: str, data: Path, names: list[str], seeds: list[int]) -> pd.DataFrame:
    """A row for each task with its means over seeds, and a last row with the means over tasks."""
    rows = {}
    for name in names:
        trial = Trial(name, *tasks.load(data, name))
        rows[name] = pd.DataFrame([PROTOCOLS[protocol](trial, seed) for seed in seeds]).mean()
    table = pd.DataFrame.from_dict({name: row for name, row in rows.items() if len(row)}, orient="index")
    if protocol == "main" and (data / "peers.csv").exists():
        peers = pd.read_csv(data / "peers.csv").query("method != 'sketch'")
        table.insert(1, "best peer", peers.groupby("task")["accuracy"].max())
    table.loc["mean"] = table.mean()
    return table


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the .h5ad files")
    parser.add_argument("protocols", nargs="*", default=["main"], help=", ".join(PROTOCOLS))
    parser.add_argument("--tasks", nargs="+", help="by default those of the protocol")
    parser.add_argument("--seeds", type=int, nargs="+", default=range(5))
    args = parser.parse_args()
    sc.settings.verbosity = "error"
    warnings.simplefilter("ignore", UserWarning)
    # Imports and first calls are paid for before anything is timed.
    protocols.main(Trial("kolodziejczyk_sub", *tasks.load(args.data, "kolodziejczyk_sub")), 0)
    for protocol in args.protocols:
        table = measure(protocol, args.data, args.tasks or TASKS.get(protocol, tasks.NAMES), args.seeds)
        print(f"\n{protocol}: {PROTOCOLS[protocol].__doc__}\n{table.round(4).to_string()}", flush=True)
