"""What was stored opens. The files in `stored/` were written by the release of their format."""

from copy import deepcopy
from pathlib import Path

import anndata as ad
import numpy as np
import pytest

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._io.model import layout

STORED = Path(__file__).parents[1] / "stored"


def assert_same_odds(now, then):
    """That release spread a share of each row evenly, where the novelty is now a number of its own."""
    now, then = (rows - rows.min(1, keepdims=True) for rows in (now, then))
    np.testing.assert_allclose(now / now.sum(1, keepdims=True), then / then.sum(1, keepdims=True), atol=1e-3)


@pytest.fixture
def old():
    """Cells with every slot: batches, a condition, the note's preset, and a model of `use_rep` under "own"."""
    return ad.read_h5ad(STORED / "cells_1.h5ad")


@pytest.mark.parametrize("saved_again", [False, True])
def test_a_model_of_format_1_maps_and_decodes(reloaded, assert_same, saved_again):
    query, model = ad.read_h5ad(STORED / "query_1.h5ad"), ad.read_h5ad(STORED / "model_1.h5ad")
    model = reloaded(sg.get.model(model)) if saved_again else model
    before = deepcopy(model.uns)
    mapped = sg.tl.map_query(query, model, key_added="now", align=False, copy=True)
    assert mapped.obs["now"].equals(query.obs["scsemigcn"])
    assert_same_odds(mapped.obsm["now_proba"], query.obsm["scsemigcn_proba"])
    np.testing.assert_allclose(mapped.obsm["now_unknown"], query.obsm["z_unknown"], atol=1e-3)
    np.testing.assert_allclose(sg.get.expression(mapped, key="now_grasp"), query.obsm["decoded"], rtol=1e-2)
    assert_same(model.uns, before)
    assert sg.tl.map_query(query, model, copy=True).obs["scsemigcn"].equals(query.obs["scsemigcn"])


def test_the_other_kinds_of_model_of_format_1(old):
    expected = old.uns["expected"]
    query = ad.AnnData(expected["X"], var=old.var, obsm={"X_mine": expected["X_mine"]})
    sg.tl.map_query(query, old, align=False)
    assert_same_odds(query.obsm["scsemigcn_proba"], expected["proba"])
    np.testing.assert_allclose(query.obsm["z_condition"], expected["z_condition"], atol=1e-3)
    np.testing.assert_allclose(sg.get.expression(query, condition="treated"), expected["decoded"], rtol=1e-3)
    sg.tl.map_query(query, old, annotation_key="own", use_rep="X_mine", align=False)
    assert_same_odds(query.obsm["own_proba"], expected["own_proba"])


def test_cells_stored_with_format_1_keep_their_results_and_arguments(old):
    assert sg.get.label_sets(old).shape == (100, 4)
    assert sg.get.expression(old).shape == (100, 5)
    old.X = None
    sg.tl.scsemigcn(old, "label")
    assert {"layer": "counts", "batch_key": "batch", "alpha": 0.3}.items() <= old.uns["scsemigcn"][
        "params"
    ].items()
    assert old.uns["simlr"]["params"]["n_clusters"] == 4
    sg.tl.grasp(old, "batch", "cell_type", layer="counts", max_epochs=1)
    assert old.uns["attribute_graphs"]["params"]["n_neighbors"] == 4
    assert "within_condition_connectivities" not in old.obsp


def test_a_newer_format_is_refused(annotated, cells):
    annotated.uns["scsemigcn"]["model"]["format"] = 99
    with pytest.raises(ValueError, match=r"format 99.*up to 2"):
        sg.tl.map_query(cells, annotated)


def test_a_damaged_model_is_refused(annotated, cells):
    layer = annotated.uns["scsemigcn"]["model"]["layer.hidden"]
    layer["bias"] = layer["bias"][1:]
    with pytest.raises(ValueError, match=r"damaged: layer.hidden/bias has the shape"):
        sg.tl.map_query(cells, annotated)
    del layer["weight"]
    with pytest.raises(ValueError, match=r"damaged: it lacks layer.hidden/weight"):
        sg.tl.map_query(cells, annotated)


def test_the_manual_has_the_layout():
    rows = (STORED.parents[1] / "docs" / "model-format.md").read_text("utf-8").splitlines()
    for part, fields in layout.PARTS.items():
        (row,) = (row for row in rows if row.startswith((f"| `{part}`", f"| `{part}.")))
        for name, field in fields.items():
            assert f"`{name}`" + (f" ({', '.join(field.axes.split())})" if field.axes else "") in row
