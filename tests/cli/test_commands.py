import gzip
import re
import subprocess
import sys
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import mmwrite

import scsemigcn_scanpy as sg


def table(path):
    return pd.read_csv(path, dtype=str, keep_default_na=False).set_index("barcode")


def fill_in(path, truth):
    """Label the empty rows of a sheet; returns their barcodes."""
    sheet = table(path)
    empty = sheet.index[sheet["label"] == ""]
    sheet.loc[empty, "label"] = truth[empty].to_numpy()
    sheet.to_csv(path)
    return list(empty)


def given_labels(path):
    return anndata.read_h5ad(path).obs["scsemigcn_label"].dropna().to_dict()


def test_annotate_equals_the_function_in_every_format(run, cells):
    cells.write_zarr("cells.zarr")
    run("annotate cells.h5ad --labels labels.csv -o out.zarr")
    run("annotate cells.zarr --label-key label -o out.h5ad")
    run("annotate cells.h5ad --labels labels.csv -o out.csv")
    expected = sg.tl.scsemigcn(cells, "label", copy=True).obs
    for out in (anndata.read_zarr("out.zarr"), anndata.read_h5ad("out.h5ad")):
        assert out.obs["scsemigcn"].tolist() == expected["scsemigcn"].tolist()
        assert out.obs["label"].tolist() == cells.obs["label"].tolist()
        assert (out.X != cells.X).nnz == 0
    written = table("out.csv")
    assert written["scsemigcn"].to_dict() == expected["scsemigcn"].astype(object).fillna("").to_dict()
    confidence = written["scsemigcn_confidence"].astype(float)
    np.testing.assert_allclose(confidence, expected["scsemigcn_confidence"], atol=1e-3)


def write_10x_folder(cells):
    Path("tenx").mkdir()
    with gzip.open("tenx/matrix.mtx.gz", "wb") as file:
        mmwrite(file, cells.X.T)
    features = pd.DataFrame({"id": cells.var_names, "name": cells.var_names, "type": "Gene Expression"})
    features.to_csv("tenx/features.tsv.gz", sep="\t", header=False, index=False)
    cells.obs_names.to_series().to_csv("tenx/barcodes.tsv.gz", header=False, index=False)
    return "tenx"


def write_10x_h5(cells):
    genes = np.array(cells.var_names.tolist(), dtype="S")
    with h5py.File("tenx.h5", "w") as file:
        file["matrix/barcodes"] = np.array(cells.obs_names.tolist(), dtype="S")
        file["matrix/data"] = cells.X.data.astype(np.int32)
        file["matrix/indices"], file["matrix/indptr"] = cells.X.indices, cells.X.indptr
        file["matrix/shape"] = cells.shape[::-1]
        file["matrix/features/id"] = file["matrix/features/name"] = genes
        file["matrix/features/feature_type"] = [b"Gene Expression"] * len(genes)
        file["matrix/features/genome"] = [b"simulated"] * len(genes)
    return "tenx.h5"


@pytest.mark.parametrize("write", [write_10x_folder, write_10x_h5])
def test_annotate_reads_10x(run, cells, write):
    cells.obs_names = cells.obs_names + "-1"
    cells.obs["label"].dropna().to_csv("labels.csv")
    run(f"annotate {write(cells)} --labels labels.csv -o out.h5ad")
    calls = anndata.read_h5ad("out.h5ad").obs["scsemigcn"].astype(object)
    assert (calls == cells.obs["cell_type"].astype(object)).mean() > 0.95


def test_second_round_keeps_the_first_rounds_labels(run, cells):
    truth = cells.obs["cell_type"].map({"type_0": "=x", "type_1": "1", "type_2": "naïve, CD4+"})
    run("suggest cells.h5ad -n 9 -o first.csv")
    first = fill_in("first.csv", truth)
    assert first == list(sg.tl.suggest_cells(cells, 9, copy=True).uns["suggested"]["cells"])
    run("annotate cells.h5ad --labels first.csv -o first.h5ad")

    # The second sheet carries the first, whichever way it learns of it.
    run("suggest first.h5ad -n 4 -o second.csv")
    run("suggest cells.h5ad --labels first.csv -n 4 -o again.csv")
    assert set(first) < set(table("again.csv").index)
    assert "'=x" in set(table("second.csv")["label"])
    second = fill_in("second.csv", truth)
    assert len({*first, *second}) == 13
    run("annotate cells.h5ad --labels second.csv -o second.h5ad")
    assert given_labels("second.h5ad") == truth[first + second].to_dict()

    # So does the first result, given a file of the new labels alone.
    table("second.csv").loc[second].to_csv("new.csv")
    run("annotate first.h5ad --labels new.csv -o first.h5ad --overwrite")
    assert given_labels("first.h5ad") == truth[first + second].to_dict()


def test_files_correct_a_column_and_blanks_erase_nothing(run, cells):
    cells.obs["number"] = cells.obs["label"].cat.codes.astype(float).replace(-1, 99)
    cells.write_h5ad("cells.h5ad")
    known = cells.obs["label"].dropna().cat.codes.astype(str)
    a, b, c = known.index[:3]
    Path("one.csv").write_text(f"barcode,label\n{a},rare\n{b},\n{c},99\n")
    Path("two.csv").write_text(f"barcode,label\n{a},NA\n")
    run("annotate cells.h5ad --label-key number --labels one.csv --labels two.csv --unlabeled 99 -o out.h5ad")
    assert given_labels("out.h5ad") == {**known.to_dict(), a: "NA"}
    assert anndata.read_h5ad("out.h5ad").obs["number"].tolist() == cells.obs["number"].tolist()


def test_a_column_and_each_rounds_file_add_up(run, cells):
    cells.uns["label_colors"] = ["red", "green", "blue"]
    cells.write_h5ad("cells.h5ad")
    free = cells.obs.loc[cells.obs["label"].isna(), "cell_type"]
    for rows in (free[:2], free[2:4]):
        rows.to_csv("more.csv")
        run("annotate cells.h5ad --label-key label --labels more.csv -o cells.h5ad --overwrite")
    assert given_labels("cells.h5ad") == {**cells.obs["label"].dropna().to_dict(), **free[:4].to_dict()}
    assert list(anndata.read_h5ad("cells.h5ad").uns["scsemigcn_colors"]) == ["red", "green", "blue"]


def test_a_formula_stays_text_in_the_output(run, cells):
    cells.obs["label"].dropna().map({"type_0": "=1+1", "type_1": "-x", "type_2": "007"}).to_csv("labels.csv")
    run("annotate cells.h5ad --labels labels.csv --force -o out.csv")
    assert set(table("out.csv")["scsemigcn"]) == {"'=1+1", "'-x", "007"}


@pytest.mark.filterwarnings("ignore:Observation names are not unique")
def test_cells_that_share_a_name_can_be_labelled(run, refused, cells):
    truth = cells.obs["cell_type"].set_axis([f"{name}#{i}" for i in (1, 2) for name in cells.obs_names[:90]])
    cells.obs_names = list(cells.obs_names[:90]) * 2
    cells.write_h5ad("cells.h5ad")
    assert "#1" in refused("annotate cells.h5ad --labels labels.csv -o out.csv")
    run("suggest cells.h5ad -n 12 -o sheet.csv")
    fill_in("sheet.csv", truth)
    run("annotate cells.h5ad --labels sheet.csv -o out.csv")
    assert (table("out.csv")["scsemigcn"] == truth.astype(object)).mean() > 0.9


def test_a_saved_model_and_a_result_map_new_cells_alike(run, cells):
    cells[:120].copy().write_h5ad("old.h5ad")
    cells[120:].copy().write_h5ad("new.h5ad")
    run("annotate old.h5ad --label-key label -o annotated.h5ad")
    run("grasp annotated.h5ad --batch-key batch --max-epochs 1 -o both.h5ad --save-model model.h5ad")
    run("map new.h5ad --reference model.h5ad -o mapped.h5ad --force")
    run("map new.h5ad --reference both.h5ad -o mapped.csv --force")
    mapped = anndata.read_h5ad("mapped.h5ad")
    expected = sg.tl.map_query(cells[120:], anndata.read_h5ad("both.h5ad"), copy=True)
    np.testing.assert_allclose(mapped.obsm["z_group"], expected.obsm["z_group"], atol=1e-4)
    assert table("mapped.csv")["scsemigcn"].to_dict() == mapped.obs["scsemigcn"].to_dict()
    assert (mapped.obs["scsemigcn"].astype(object) == mapped.obs["cell_type"].astype(object)).mean() > 0.9


def test_grasp_writes_its_latents_as_csv(run, cells):
    run("grasp cells.h5ad --batch-key batch --labels labels.csv --max-epochs 1 --seed 3 -o out.csv")
    sg.tl.grasp(cells, "batch", "label", max_epochs=1, rng=3)
    written = table("out.csv").filter(like="z_unknown").astype(float)
    np.testing.assert_allclose(written, cells.obsm["z_unknown"], atol=1e-3)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("annotate missing.h5ad --label-key label", "missing.h5ad does not exist"),
        ("annotate labels.csv --label-key label", "is not an .h5ad"),
        ("annotate broken.h5ad --label-key label", "broken.h5ad cannot be read as h5ad"),
        ("annotate . --label-key label", "cannot be read as 10x data"),
        ("annotate cells.h5ad", "--labels FILE or --label-key"),
        ("annotate cells.h5ad --label-key typo", "error: 'typo' is not in adata.obs, which has"),
        ("annotate cells.h5ad --labels missing.csv", "missing.csv"),
        ("annotate cells.h5ad --labels absent.csv", "'999'"),
        ("annotate cells.h5ad --labels twins.csv", "both 'B' and 'b'"),
        ("annotate cells.h5ad --label-key label --layer typo", "'typo' is not in adata.layers"),
        ("suggest cells.h5ad -n 0", "at least 1"),
        ("map cells.h5ad --reference cells.h5ad", "no fitted model"),
    ],
)
def test_bad_input_gets_one_line(refused, line, cause):
    Path("broken.h5ad").write_text("not HDF5")
    Path("absent.csv").write_text("barcode,label\n001,B\n999,T\n")
    Path("twins.csv").write_text("barcode,label\n001,B\n002,b\n")
    assert cause in refused(f"{line} -o out.csv")


def test_help_imports_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "scsemigcn_scanpy", "annotate", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "--labels" in result.stdout
    assert "argparse" in imported
    assert not imported & {"numpy", "pandas", "anndata", "scanpy", "torch"}


def test_demo_beats_its_baseline_and_splits_the_factors(run, capsys):
    run("demo")
    rows = re.findall(r"^ *(\w+)[A-Za-z ]*((?: +\d\.\d+)+)$", capsys.readouterr().out, re.MULTILINE)
    scores = {name: [float(number) for number in numbers.split()] for name, numbers in rows}
    assert scores["scSemiGCN"][0] > scores["logistic"][0] > 0.5
    assert [np.argmax(scores[name]) for name in ("z_batch", "z_group", "z_unknown")] == [0, 1, 2]
