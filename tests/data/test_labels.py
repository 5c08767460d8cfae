"""Every way that labels arrive."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scsemigcn_scanpy as sg


@pytest.fixture
def two_types(simulated):
    return simulated[simulated.obs["cell_type"].isin(["type_0", "type_1"])].copy()


@pytest.mark.parametrize(
    ("names", "missing", "dtype"),
    [
        (["b", "a"], None, object),
        (["b", "a"], None, "string"),
        ([7, 0], None, "Int64"),
        ([7, 0], -1, np.int8),
        ([2.5, 1.0], np.nan, float),
        ([True, False], None, "boolean"),
        (["CD4+ T/NK", "β 细胞"], "", "category"),
    ],
)
def test_calls_are_in_the_users_values(two_types, tmp_path, names, missing, dtype):
    values = np.array([*names, missing], dtype=object)
    expected = values[two_types.obs["cell_type"].cat.codes].tolist()
    two_types.obs["label"] = pd.Series(values[two_types.obs["label"].cat.codes], two_types.obs_names).astype(
        dtype
    )
    query = two_types.copy()
    sg.tl.scsemigcn(two_types, "label")
    del two_types.obs["label"]
    two_types.write_h5ad(tmp_path / "cells.h5ad")
    stored = ad.read_h5ad(tmp_path / "cells.h5ad")
    sg.tl.map_query(query, stored)
    for adata in (two_types, stored, query):
        assert adata.obs["scsemigcn"].tolist() == expected
        assert type(adata.obs["scsemigcn"].tolist()[0]) is type(names[0])


def test_odd_names_survive_a_round_trip(two_types, reloaded, assert_same):
    two_types.obs["label"] = two_types.obs["label"].cat.rename_categories(["CD4+ T/NK", "β 细胞"])
    sg.tl.scsemigcn(two_types, "label")
    assert_same(reloaded(two_types), two_types)


def test_order_colours_and_unused_categories(two_types):
    order = ["unknown", "type_1", "unused", "type_0"]
    two_types.obs["label"] = two_types.obs["label"].cat.set_categories(order, ordered=True).fillna("unknown")
    two_types.uns["label_colors"] = ["grey", "red", "green", "blue"]
    sg.tl.scsemigcn(two_types, "label")
    assert two_types.obs["scsemigcn"].dtype == pd.CategoricalDtype(order[1:], ordered=True)
    assert list(two_types.uns["scsemigcn_colors"]) == ["red", "green", "blue"]
    assert list(two_types.uns["scsemigcn"]["classes"]) == ["type_1", "type_0"]


def test_placeholders_mean_unlabelled(cells, fitted, log):
    blanks = np.resize(
        [None, np.nan, "", " ", "-1", "Unknown", "unlabeled", "UNLABELLED", "unassigned", "NA", "nan"], 300
    )
    cells.obs["label"] = np.where(cells.obs["label"].isna(), blanks, cells.obs["label"])
    sg.tl.scsemigcn(cells, "label")
    assert cells.obs["scsemigcn"].tolist() == fitted.obs["scsemigcn"].tolist()
    assert f"and {fitted.obs['label'].isna().sum()} are not" in log()


def test_placeholders_can_be_overridden(two_types):
    two_types.obs["label"] = np.array(["NA", "B", "To Do"])[two_types.obs["label"].cat.codes]
    sg.tl.scsemigcn(two_types, "label", unlabeled="to do")
    assert set(two_types.obs["scsemigcn"]) == {"NA", "B"}


@pytest.mark.parametrize("most", [(1, 1), (1000, 1), (5000, 5000)])
def test_few_uneven_or_complete_labels(most):
    adata = sg.datasets.simulate(
        2200 if 1000 in most else 200, 100, n_groups=2, batch_effect=0.1, imbalance=0
    )
    truth = adata.obs["cell_type"]
    adata.obs["label"] = truth.where(
        truth.groupby(truth, observed=True).cumcount() < np.take(most, truth.cat.codes)
    )
    sg.tl.scsemigcn(adata, "label")
    assert (adata.obs["scsemigcn"] == truth).mean() > 0.97
