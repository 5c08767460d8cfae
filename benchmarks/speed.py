"""The speed benchmark: python -m benchmarks.speed DATA CACHE [CASE ...] --cells 100000 --peers PYTHON"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd

from benchmarks import tasks
from benchmarks.large import large_file
from benchmarks.speed_cases import CASES


def task_files(data: Path, cache: Path) -> list[Path]:
    """The count tasks, with 5% labels."""
    paths = []
    for name in (name for name in tasks.NAMES if name not in tasks.LOGGED):
        adata, truth = tasks.load(data, name)
        adata.obs["label"] = pd.Categorical(truth)
        adata.obs["label"] = adata.obs["label"].where(tasks.split(truth, 0))
        adata.X = adata.X.astype("float32")
        paths.append(cache / f"{name}.h5ad")
        adata.write_h5ad(paths[-1])
    return paths


def measure(case: str, path: Path, runs: int, peers: str) -> dict[str, object]:
    python = peers if case.startswith("celltypist") else sys.executable
    command = [python, "-m", "benchmarks.speed_cases", case, str(path), str(runs)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{case} failed on {path.name}:\n{done.stderr}")
    row = {"input": path.stem, "case": case, **json.loads(done.stdout.splitlines()[-1])}
    print(row, file=sys.stderr, flush=True)
    return row


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with the .h5ad files")
    parser.add_argument("cache", type=Path, help="where to keep the inputs; a million cells take 6 GB")
    parser.add_argument("cases", nargs="*", default=["scsemigcn", "scanpy"], help=", ".join(CASES))
    parser.add_argument(
        "--cells", type=int, nargs="*", default=[100_000], help="with no number, the count tasks"
    )
    parser.add_argument("--runs", type=int, default=2)
    parser.add_argument("--peers", default=sys.executable, help="a Python that has CellTypist")
    args = parser.parse_args()
    args.cache.mkdir(parents=True, exist_ok=True)
    paths = [large_file(args.data, args.cache, n) for n in args.cells] or task_files(args.data, args.cache)
    table = pd.DataFrame(
        [measure(case, path, args.runs, args.peers) for path in paths for case in args.cases]
    )
    seconds = table["warm s"].fillna(table["cold s"])
    table[f"times {args.cases[0]}"] = seconds / seconds.groupby(table["input"]).transform("first")
    print(table.round(2).to_string(index=False))
