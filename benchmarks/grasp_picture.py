"""Draw the four latents of the pancreas data, by study and by type.

python -m benchmarks.grasp_picture DATA docs/images/grasp-pancreas.png
"""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt

import scsemigcn_scanpy as sg
from benchmarks import grasp_tasks as tasks

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()
    adata = tasks.load(args.data, "pancreas_baron_seg")
    sg.tl.grasp(adata, "batch", "shown")
    sg.pl.latents(adata, color=["batch", "cell_type"], show=False)
    plt.savefig(args.output, dpi=90, bbox_inches="tight")
