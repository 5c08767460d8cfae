"""Every way that expression arrives."""

import anndata as ad
import numpy as np
import pytest
from scipy import sparse

import scsemigcn_scanpy as sg


def calls(adata, **options):
    return sg.tl.scsemigcn(adata, "label", copy=True, **options).obs["scsemigcn"]


def per_cell(counts, total):
    return counts / counts.sum(1, keepdims=True) * total


def scaled(counts):
    logs = np.log1p(per_cell(counts, 1e4))
    return (logs - logs.mean(0)) / (logs.std(0) + 1e-6)


@pytest.mark.parametrize(
    ("form", "dtype"),
    [
        (np.asarray, np.float64),
        (np.asfortranarray, np.uint16),
        (sparse.csc_matrix, np.int64),
        (sparse.csr_array, np.int32),
    ],
)
def test_storage_does_not_matter(cells, fitted, assert_near, form, dtype):
    cells.X = form(cells.X.toarray().astype(dtype))
    sg.tl.scsemigcn(cells, "label")
    assert_near(cells.obsm["scsemigcn_proba"], fitted.obsm["scsemigcn_proba"])


def test_a_view_is_annotated_and_its_parent_left_alone(cells):
    view = cells[:200]
    with pytest.warns(ad.ImplicitModificationWarning):
        sg.tl.scsemigcn(view, "label")
    assert view.obs["scsemigcn"].equals(calls(cells[:200].copy()))
    assert not cells.uns
    assert not cells.obsp


def test_a_sparse_matrix_is_never_made_dense(cells, monkeypatch):
    shapes, toarray = [], sparse.csr_matrix.toarray
    monkeypatch.setattr(sparse.csr_matrix, "toarray", lambda self: shapes.append(self.shape) or toarray(self))
    cells.X = cells.X.log1p()
    calls(cells)
    assert max(rows for rows, columns in shapes if columns == cells.n_vars) < 100


@pytest.mark.parametrize(
    ("transform", "kind"),
    [
        (lambda x: x, "counts"),
        (lambda x: x * 0.93, "normalised"),
        (lambda x: per_cell(x, 1e6), "normalised"),
        (lambda x: np.log1p(per_cell(x, 1e4)), "log"),
        (lambda x: np.log2(1 + per_cell(x, 1e6)), "log"),
        (scaled, "scaled"),
    ],
)
def test_values_are_recognised(cells, log, transform, kind):
    cells.X = transform(cells.X.toarray())
    assert (calls(cells) == cells.obs["cell_type"]).mean() > 0.98
    assert f"as {kind!r} values" in log()


def test_recognition_can_be_overridden(cells, log):
    calls(cells, values="scaled")
    assert "as 'scaled' values" in log()


@pytest.mark.parametrize(
    ("options", "advice"), [({"layer": "counts"}, "layer='counts'"), ({"use_raw": True}, "use_raw=True")]
)
def test_scaled_values_with_counts_beside_them(cells, fitted, log, options, advice):
    if "layer" in options:
        cells.layers["counts"] = cells.X
    else:
        cells.raw = cells.copy()
    cells.X = scaled(cells.X.toarray())
    calls(cells)
    assert advice in log()
    sg.tl.scsemigcn(cells, "label", **options)
    np.testing.assert_array_equal(cells.obsm["scsemigcn_proba"], fitted.obsm["scsemigcn_proba"])


def test_a_mask_equals_a_subset_and_is_never_implied(cells, fitted):
    cells.var["highly_variable"] = np.arange(200) % 2 == 0

    def proba(adata, **options):
        return sg.tl.scsemigcn(adata, "label", copy=True, **options).obsm["scsemigcn_proba"]

    np.testing.assert_array_equal(proba(cells), fitted.obsm["scsemigcn_proba"])
    np.testing.assert_array_equal(proba(cells, mask_var="highly_variable"), proba(cells[:, ::2]))


def test_a_representation_needs_no_expression(cells, fitted):
    cells.obsm["X_own"], cells.X = 40 * fitted.obsm["X_simlr"] + 7, None
    sg.tl.scsemigcn(cells, "label", use_rep="X_own")
    assert sg.metrics.annotation(cells, "cell_type").accuracy > 0.98


@pytest.mark.filterwarnings("ignore:.*names are not unique")
def test_empty_cells_constant_genes_and_duplicates(cells):
    counts, free = cells.X.toarray(), np.flatnonzero(cells.obs["label"].isna())
    counts[:, 0], counts[:, 1] = 0, 3
    counts[free[:3]], counts[free[3:50]] = 0, counts[free[50]]
    cells.X, cells.obs_names, cells.var_names = counts, ["cell"] * 300, ["gene"] * 200
    sg.tl.scsemigcn(cells, "label")
    sg.tl.pseudo_label(cells, "label")
    sg.tl.suggest_cells(cells, 30)
    for key in ("scsemigcn", "pseudo_label"):
        assert cells.obs[key].isna().iloc[free[:3]].all()
        assert (cells.obs[key] == cells.obs["cell_type"]).iloc[free[50:]].mean() > 0.97
    assert not cells.obs["suggested"].iloc[free[:3]].any()
    assert all(np.isfinite(values).all() for values in cells.obsm.values())
    assert all(np.isfinite(graph.data).all() for graph in cells.obsp.values())


@pytest.mark.parametrize(("n_cells", "n_genes"), [(20, 10), (4, 3), (257, 1)])
@pytest.mark.parametrize("batch_key", [None, "batch"])
def test_few_cells_or_genes(n_cells, n_genes, batch_key):
    adata = sg.datasets.simulate(n_cells, n_genes, n_groups=2, n_batches=2, group_effect=3)
    sg.tl.scsemigcn(adata, "label", batch_key=batch_key, force=True)
    sg.tl.suggest_cells(adata, 2, "label")
    assert adata.obs["scsemigcn"].notna().all()
    assert all(np.isfinite(values).all() for values in adata.obsm.values())


def test_all_cells_identical():
    adata = ad.AnnData(np.ones((30, 12)), obs={"label": ["a", "b"] + [None] * 28})
    sg.tl.scsemigcn(adata, "label")
    assert adata.obs["scsemigcn_confidence"][2:].between(0.5, 0.7).all()
