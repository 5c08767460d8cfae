"""Seeds, slots, files, new cells, failures and devices."""

import random

import anndata as ad
import numpy as np
import pandas as pd
import pytest
import torch

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._graph import landmarks
from scsemigcn_scanpy._grasp import losses, model
from scsemigcn_scanpy._workflows import decompose


def global_state():
    legacy = np.random.get_state()  # noqa: NPY002
    return (
        random.getstate(),
        legacy[1].tolist(),
        legacy[2],
        torch.get_rng_state().tolist(),
        torch.get_num_threads(),
    )


def test_a_seed_fixes_the_result_and_global_state_is_untouched(small, brief):
    before = global_state()
    first = brief(small, group_key="label")
    again, other = brief(first, group_key="label"), brief(small, group_key="label", rng=1)
    sg.get.expression(again)
    assert global_state() == before
    for key, latent in first.obsm.items():
        np.testing.assert_array_equal(again.obsm[key], latent)
        assert not np.array_equal(other.obsm[key], latent)


def test_only_its_own_slots_are_written(small, brief):
    before = small.copy()
    assert brief(small, group_key="label", key_added="split", copy=False) is None
    assert set(small.obsm) == {"split_mix", "split_batch", "split_group", "split_unknown"}
    assert set(small.obsp) == {"cross_batch_connectivities", "cross_group_connectivities"}
    assert set(small.uns) == {"split", "attribute_graphs"}
    assert (small.X != before.X).nnz == 0
    pd.testing.assert_frame_equal(small.obs, before.obs)
    assert sg.get.expression(small, key="split").shape == small.shape


def test_a_second_run_leaves_nothing_of_the_first(nested, brief):
    result = brief(nested[:200])
    assert "z_condition" not in result.obsm
    assert "within_condition_connectivities" not in result.obsp
    assert "z_condition" in nested.obsm


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_round_trip(brief, tmp_path, suffix):
    adata = sg.datasets.simulate(120, 50, n_groups=2, n_batches=4, n_conditions=2)
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(["T/NK", "细胞 +"])
    adata.obs["batch"] = adata.obs["batch"].cat.codes
    adata = brief(adata, "batch", "cell_type", "condition", genes=list(adata.var_names[:9]))
    getattr(adata, f"write_{suffix}")(tmp_path / f"cells.{suffix}")
    read = getattr(ad, f"read_{suffix}")(tmp_path / f"cells.{suffix}")
    pd.testing.assert_frame_equal(
        read.uns["grasp"]["losses"], adata.uns["grasp"]["losses"], check_column_type=False
    )
    np.testing.assert_array_equal(*(sg.get.expression(x, 1, "T/NK", "treated") for x in (read, adata)))
    mapped = sg.tl.map_query(ad.AnnData(adata.X, var=adata.var), read, copy=True)
    for key, latent in adata.obsm.items():
        np.testing.assert_allclose(mapped.obsm[key], latent, atol=1e-4)


def test_new_cells_are_split_and_decoded_in_any_chunks(monkeypatch):
    adata = sg.datasets.simulate(2700, 300, n_groups=3, n_batches=2, imbalance=0)
    reference, query = adata[:2100].copy(), adata[2100:].copy()
    # Some reference cells are neither trained on nor landmarks, as with large data.
    monkeypatch.setattr(decompose, "TRAINING_CELLS", 1800)
    monkeypatch.setattr(landmarks, "LANDMARKS", 300)
    sg.tl.grasp(reference, "batch", "cell_type")
    sg.tl.map_query(query, sg.get.model(reference))
    expected = [[1, 1], [1, 0], [0, 1], [0, 0]]
    # The error of a stratum's mean, from 300 cells, shows as a small leak in cells it was not fitted on.
    np.testing.assert_allclose(sg.metrics.leakage(query), expected, atol=0.2)
    assert np.corrcoef(sg.get.expression(query).to_numpy().ravel(), query.X.toarray().ravel())[0, 1] > 0.8

    monkeypatch.setattr(model, "CHUNK", 599)
    for key, latent in sg.tl.map_query(query, reference, copy=True).obsm.items():
        np.testing.assert_allclose(latent, query.obsm[key], atol=1e-3)


@pytest.mark.parametrize(
    ("failure", "error", "message"),
    [
        (None, FloatingPointError, "no longer finite"),
        (KeyboardInterrupt("stop"), KeyboardInterrupt, "stop"),
        (torch.cuda.OutOfMemoryError(), MemoryError, "device='cpu'"),
    ],
)
def test_a_failure_in_training_leaves_the_cells_as_they_were(small, monkeypatch, failure, error, message):
    def broken(logits, *_):
        if failure is not None:
            raise failure
        return logits.sum() * np.nan

    monkeypatch.setattr(losses, "negative_binomial", broken)
    with pytest.raises(error, match=message):
        sg.tl.grasp(small, "batch", "cell_type")
    assert not [*small.obsm, *small.obsp, *small.uns]


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_agrees_with_the_cpu(fitted):
    cpu, gpu = (sg.tl.grasp(fitted, "batch", "label", device=name, copy=True) for name in ("cpu", "cuda"))
    np.testing.assert_allclose(gpu.uns["grasp"]["leakage"], cpu.uns["grasp"]["leakage"], atol=0.1)
    mapped = sg.tl.map_query(fitted, cpu, device="cuda", copy=True)
    assert np.isclose(mapped.obsm["z_group"], cpu.obsm["z_group"], atol=0.01).mean() > 0.99
    np.testing.assert_allclose(*(sg.get.expression(cpu, device=name) for name in ("cpu", "cuda")), rtol=0.01)
