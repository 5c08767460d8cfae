"""Our SIMLR beside the output of SIMLR's R program: python -m benchmarks.reference DATA"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import scsemigcn_scanpy as sg
from benchmarks import tasks
from benchmarks.trial import Trial


def neighbours(similarity: np.ndarray) -> np.ndarray:
    """Marks each cell's 10 most similar others."""
    others = similarity - np.diag(np.full(len(similarity), np.inf))
    return others.argsort(1).argsort(1) >= len(others) - 10


def compare(trial: Trial, theirs: np.ndarray) -> pd.DataFrame:
    adata, rows, votes = trial.adata, {}, {}
    adata.obsp["R_connectivities"] = theirs
    for preset in ("default", "paper"):
        sg.pp.simlr_similarity(adata, len(np.unique(trial.truth)), preset=preset, key_added=preset)
    for key in ("R", "default", "paper"):
        graph = adata.obsp[f"{key}_connectivities"]
        near, votes[key] = neighbours(theirs if key == "R" else graph.toarray()), []
        for seed in range(5):
            trial.show(shown := tasks.split(trial.truth, seed))
            sg.tl.pseudo_label(adata, "label", neighbors_key=key)
            votes[key].append((trial.calls("pseudo_label")[~shown], trial.truth[~shown]))
        rows[key] = {
            "neighbours of own type": (trial.truth[:, None] == trial.truth)[near].mean(),
            "neighbours shared with R": neighbours(theirs)[near].mean(),
            "pseudo labels right": np.mean([calls == truth for calls, truth in votes[key]]),
            "pseudo labels as R's": (np.array(votes[key])[:, 0] == np.array(votes["R"])[:, 0]).mean(),
        }
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    data = Path(sys.argv[1])
    for name, similarity in np.load(data / "reference_simlr.npz").items():
        table = compare(Trial(name, *tasks.load(data, name)), similarity.astype(np.float32))
        print(f"\n{name}\n{table.round(3).to_string()}")
