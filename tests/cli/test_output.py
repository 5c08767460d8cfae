"""An output is written whole or not at all, and never over a file unasked."""

from pathlib import Path

import anndata
import pandas as pd
import pytest

from scsemigcn_scanpy import tl
from scsemigcn_scanpy._cli.files import ANNDATA, CSV, Output

ANNOTATE = "annotate cells.h5ad --labels labels.csv"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("-o old.csv", "old.csv exists. Choose another name, or pass --overwrite"),
        ("-o cells.h5ad", "cells.h5ad exists"),
        ("-o out.csv --save-model old.h5ad", "old.h5ad exists"),
        ("-o labels.csv --overwrite", "also another file"),
        ("-o out.h5ad --save-model ./out.h5ad --overwrite", "also another file"),
        ("-o out.csv --save-model cells.h5ad --overwrite", "also another file"),
        ("-o photos.zarr --overwrite", "is a folder, and not a zarr store"),
        ("-o nowhere/out.csv", "nowhere does not exist"),
        ("-o out.xlsx", "must end in .h5ad or .zarr or .csv"),
    ],
)
def test_refused_before_any_work(refused, monkeypatch, options, cause):
    monkeypatch.setattr(tl, "scsemigcn", lambda *_, **__: pytest.fail("The work began."))
    Path("photos.zarr").mkdir()
    for name in ("old.csv", "old.h5ad", "photos.zarr/one.png"):
        Path(name).write_text("precious")
    assert cause in refused(f"{ANNOTATE} {options}")


@pytest.mark.parametrize(
    ("suffix", "owner", "method"),
    [
        (".h5ad", anndata.AnnData, "write_h5ad"),
        (".zarr", anndata.AnnData, "write_zarr"),
        (".csv", pd.DataFrame, "to_csv"),
    ],
)
@pytest.mark.parametrize(("error", "status"), [(OSError("No space left"), 1), (KeyboardInterrupt(), 130)])
def test_a_failed_write_leaves_the_old_output(
    refused, monkeypatch, cells, suffix, owner, method, error, status
):
    write = getattr(owner, method)
    write(cells.obs if suffix == ".csv" else cells, f"out{suffix}")

    def write_and_fail(*args, **kwargs):
        write(*args, **kwargs)
        raise error

    monkeypatch.setattr(owner, method, write_and_fail)
    assert refused(f"{ANNOTATE} -o out{suffix} --overwrite", status).endswith(str(error))


def test_a_store_is_replaced_whole_or_put_back(folder, cells, monkeypatch):
    cells.write_zarr("out.zarr")
    Path("out.zarr/stale").touch()
    output = Output.checked(Path("out.zarr"), ANNDATA, [], overwrite=True)
    output.write(cells[:5].copy())
    assert not Path("out.zarr/stale").exists()

    replace = Path.replace

    def interrupt_the_last_move(path, target):
        if Path(target).name == "out.zarr":
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupt_the_last_move)
    with pytest.raises(KeyboardInterrupt):
        output.write(cells[:9].copy())
    assert anndata.read_zarr("out.zarr").n_obs == 5
    assert {path.name for path in folder.iterdir()} == {"cells.h5ad", "labels.csv", "out.zarr"}


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = Output.checked(tmp_path / "out.csv", CSV, [], overwrite=False)
    output.path.write_text("precious")
    with pytest.raises(FileExistsError):
        output.write(pd.DataFrame({"barcode": ["a"]}))
    assert output.path.read_text() == "precious"
