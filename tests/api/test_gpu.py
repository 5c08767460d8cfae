import numpy as np
import pytest
import torch

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._linalg import neighbours

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("options", [{}, {"batch_key": "batch"}, {"preset": "paper"}, {"enhance": False}])
def test_annotation_agrees_with_the_cpu(cells, options):
    cpu, gpu = (
        sg.tl.scsemigcn(cells, "label", device=name, copy=True, **options) for name in ("cpu", "cuda")
    )
    assert (cpu.obs["scsemigcn"] == gpu.obs["scsemigcn"]).mean() >= 0.99
    assert np.abs(cpu.obsm["scsemigcn_proba"] - gpu.obsm["scsemigcn_proba"]).mean() < 0.01


def test_the_other_tools_agree_with_the_cpu(cells, fitted):
    def results(device):
        adata = sg.tl.map_query(cells, fitted, device=device, copy=True)
        sg.tl.pseudo_label(adata, "label", device=device)
        sg.tl.suggest_cells(adata, 8, "label", device=device)
        return adata.obs[["scsemigcn", "pseudo_label", "suggested"]]

    assert (results("cpu") == results("cuda")).mean().min() >= 0.95


def test_approximate_neighbours_agree_with_the_cpu():
    points = np.random.default_rng(0).normal(size=(2 * neighbours.EXACT_POINTS, 5))
    cpu, gpu = (neighbours.nearest_others(points, 10, torch.device(name))[0] for name in ("cpu", "cuda"))
    assert (cpu == gpu).mean() > 0.98
