"""Expression on disk, and on a Dask cluster."""

import anndata as ad
import h5py
import pytest
from dask.distributed import Client, LocalCluster, get_task_stream

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._io import chunks


@pytest.mark.parametrize("form", ["tocsr", "tocsc", "toarray"])
def test_backed(cells, fitted, assert_near, tmp_path, monkeypatch, form):
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 70 * 200)
    cells.X = getattr(cells.X, form)()
    cells.write_h5ad(tmp_path / "cells.h5ad")
    backed = ad.read_h5ad(tmp_path / "cells.h5ad", backed="r")
    sg.tl.scsemigcn(backed, "label")
    assert backed.isbacked
    with pytest.raises(ValueError, match="copy=True"):
        sg.tl.scsemigcn(backed[:250], "label")
    assert_near(backed.obsm["scsemigcn_proba"], fitted.obsm["scsemigcn_proba"])
    backed.file.close()


def test_lazy_reader(cells, fitted, assert_near, tmp_path):
    cells.write_zarr(tmp_path / "cells.zarr")
    lazy = ad.experimental.read_lazy(tmp_path / "cells.zarr")
    sg.tl.scsemigcn(lazy, "label")
    sg.tl.suggest_cells(lazy, 3, "label")
    assert_near(lazy.obsm["scsemigcn_proba"], fitted.obsm["scsemigcn_proba"])
    assert sg.metrics.annotation(lazy, "cell_type").accuracy > 0.98
    assert sg.get.markers(lazy).shape == sg.get.markers(fitted).shape


def test_passes_run_on_the_cluster(cells, fitted, assert_near, tmp_path):
    cells.write_h5ad(tmp_path / "cells.h5ad")
    query, mapped = cells.copy(), sg.tl.map_query(cells, fitted, copy=True)
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster), h5py.File(tmp_path / "cells.h5ad") as file:
        cells.X = query.X = ad.experimental.read_elem_lazy(file["X"], chunks=(40, 200))
        with get_task_stream() as stream:
            sg.tl.scsemigcn(cells, "label")
            sg.tl.map_query(query, fitted)
    assert len({task["worker"] for task in stream.data if "visit" in str(task["key"])}) == 2
    assert_near(cells.obsm["scsemigcn_proba"], fitted.obsm["scsemigcn_proba"])
    assert_near(query.obsm["scsemigcn_proba"], mapped.obsm["scsemigcn_proba"])
