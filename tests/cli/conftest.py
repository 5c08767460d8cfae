import shlex

import pytest

import scsemigcn_scanpy as sg
from scsemigcn_scanpy.cli import main


@pytest.fixture
def cells():
    """Easy cells, whose names a careless reader would turn into numbers."""
    adata = sg.datasets.simulate(
        180, 150, n_groups=3, n_batches=2, group_effect=2, batch_effect=0.1, labelled=0.1
    )
    adata.obs_names = [f"{i:03}" for i in range(adata.n_obs)]
    return adata


@pytest.fixture
def folder(cells, tmp_path, monkeypatch):
    """The working directory, with cells.h5ad and labels.csv in it."""
    monkeypatch.chdir(tmp_path)
    cells.write_h5ad("cells.h5ad")
    cells.obs["label"].dropna().rename_axis("barcode").to_csv("labels.csv")
    return tmp_path


@pytest.fixture
def run(folder):
    def run(line):
        assert main([*shlex.split(line), "--debug"]) == 0

    return run


@pytest.fixture
def refused(folder, capsys):
    """Run a command that must fail and change no file; returns its message."""

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    def refused(line, status=1):
        before = contents()
        capsys.readouterr()
        assert main(shlex.split(line)) == status
        assert contents() == before
        message = capsys.readouterr().err
        assert "Traceback" not in message
        return message.splitlines()[-1]

    return refused
