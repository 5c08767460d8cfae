"""Bad input is refused before any long work, with its cause, and leaves the AnnData as it was."""

import random
from types import SimpleNamespace

import anndata as ad
import numpy as np
import psutil
import pytest
import torch

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._io import annotation
from scsemigcn_scanpy._workflows import graphs

TOOLS = {
    "simlr": sg.pp.simlr_similarity,
    "pseudo_label": lambda adata, **options: sg.tl.pseudo_label(adata, "label", **options),
    "suggest_cells": lambda adata, **options: sg.tl.suggest_cells(adata, 3, "label", **options),
    "scsemigcn": lambda adata, **options: sg.tl.scsemigcn(adata, "label", **options),
}


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def refused(assert_same, monkeypatch):
    monkeypatch.setattr(graphs, "reduce", raising(AssertionError("long work has begun")))

    def check(adata, tool, message, **options):
        before = adata.copy()
        with pytest.raises((ValueError, KeyError, TypeError), match=message):
            tool(adata, **options)
        assert_same(adata, before)

    return check


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
class TestEveryTool:
    @pytest.mark.parametrize("value", [np.nan, np.inf])
    def test_non_finite(self, cells, refused, tool, value):
        cells.X.data[cells.X.indptr[[298, 299]]] = value
        refused(cells, tool, "2 cell.*cell_298")

    def test_nothing_to_read(self, cells, refused, tool):
        refused(cells[:0].copy(), tool, "0 cells|0 type")
        refused(cells[:, :0].copy(), tool, "0 genes")
        refused(ad.AnnData(obs=cells.obs, layers={"counts": cells.X}), tool, "X is None.*'counts'")

    def test_missing_batches(self, cells, refused, tool):
        cells.obs.loc[cells.obs_names[:4], "batch"] = np.nan
        refused(cells, tool, "'batch'.* 4 cell", batch_key="batch")

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            ({"layer": "spliced"}, "'spliced' is not in adata.layers"),
            ({"batch_key": "donor"}, "'donor' is not in adata.obs.*'batch'"),
            ({"use_rep": "X_pca"}, "not in adata.obsm"),
            ({"use_raw": True}, "needs adata.raw"),
            ({"mask_var": np.ones(3, bool)}, "each of the 200 genes"),
            ({"values": "tpm"}, "must be one of"),
            ({"values": "log"}, "not 'log'"),
            ({"device": "cuda:99"}, "not available"),
            ({"key_added": "a/b"}, "without '/'"),
            ({"key_added": "cell_type"}, "overwrite what adata has"),
        ],
    )
    def test_arguments(self, cells, refused, tool, options, message):
        refused(cells, tool, message, **options)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([], "0 type"), (["B", "B"], "1 type"), (["B", "b"], "'B' and 'b'"), (["T", "B", "B "], "'B' and 'B '")],
)
def test_labels(cells, refused, labels, message):
    cells.obs["label"] = labels + [None] * (300 - len(labels))
    refused(cells, TOOLS["scsemigcn"], message)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"key_added": "label"}, "overwrite its input 'label'"),
        ({"key_added": "simlr"}, "overwrite its input 'simlr'"),
        ({"neighbors_key": "neighbors"}, "no graph under 'neighbors'"),
        ({"alpha": 1}, "alpha"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"preset": "fast"}, "preset must be"),
        ({"validation_key": "label"}, "otherwise unlabelled"),
    ],
)
def test_annotation_arguments(cells, refused, options, message):
    refused(cells, TOOLS["scsemigcn"], message, **options)


def test_steps_out_of_order(cells, refused):
    refused(cells, sg.pp.network_enhance, "Run pp.simlr_similarity")
    for tool in (sg.get.markers, sg.get.label_sets, sg.get.model):
        refused(cells, tool, "Run tl.scsemigcn")
    refused(cells, sg.tl.suggest_cells, "only 300 cells", n=301)


def test_paper_preset_that_would_not_fit(cells, refused, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1e6))
    refused(cells, TOOLS["scsemigcn"], "needs .* GB.*preset='default'", preset="paper", device="cpu")


@pytest.mark.parametrize(
    ("error", "raised"), [(KeyboardInterrupt, KeyboardInterrupt), (torch.cuda.OutOfMemoryError, MemoryError)]
)
def test_a_late_failure_writes_nothing(cells, simulated, assert_same, monkeypatch, error, raised):
    monkeypatch.setattr(annotation, "fitted_record", raising(error))
    with pytest.raises(raised):
        sg.tl.scsemigcn(cells, "label")
    assert_same(cells, simulated)


def test_a_seed_repeats_and_global_state_is_untouched(cells, fitted, assert_same):
    def state():
        legacy = np.random.get_state()[1:3]  # noqa: NPY002
        return (
            random.getstate(),
            legacy[0].tolist(),
            legacy[1],
            torch.get_rng_state().tolist(),
            torch.get_num_threads(),
        )

    before = state()
    assert_same(sg.tl.scsemigcn(cells, "label", copy=True), fitted)
    sg.tl.suggest_cells(cells, 3, "label", batch_key="batch", rng=np.random.default_rng(0))
    assert state() == before


def test_a_listed_gpu_that_does_not_work_gives_way_to_the_cpu(cells, monkeypatch, log):
    ones = torch.ones

    def too_old(*size, device=None, **options):
        if str(device) == "cuda":
            raise RuntimeError("no kernel image is available for execution on the device")
        return ones(*size, device=device, **options)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", too_old)
    sg.tl.pseudo_label(cells, "label")
    assert "Using the CPU" in log()
    with pytest.raises(ValueError, match=r"no kernel image.*device='cpu'"):
        sg.tl.pseudo_label(cells, "label", device="cuda")
