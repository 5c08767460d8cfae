import anndata as ad
import numpy as np
import pytest
import scanpy as sc
from sklearn.metrics import roc_auc_score

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._io import chunks


@pytest.fixture(scope="module")
def halves(simulated):
    reference = simulated[:200].copy()
    sg.tl.scsemigcn(reference, "label")
    sg.tl.grasp(reference, "batch", "scsemigcn", max_epochs=3)
    return reference, simulated[200:].copy()


@pytest.fixture
def model(halves):
    return sg.get.model(halves[0])


@pytest.fixture
def query(halves):
    return halves[1].copy()


def proba(query, model, **options):
    return sg.tl.map_query(query, model, copy=True, **options).obsm["scsemigcn_proba"]


def logged(adata, **options):
    adata = adata.copy()
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata, **options)
    return adata


def test_a_saved_model_labels_and_embeds_like_its_reference(halves, model, query, reloaded, assert_same):
    mapped = sg.tl.map_query(query, reloaded(model), copy=True)
    assert model.X is None
    assert model.n_obs == 0
    assert sg.metrics.annotation(mapped, "cell_type").accuracy > 0.97
    assert_same(reloaded(mapped).obsm, sg.tl.map_query(query, halves[0], copy=True).obsm)
    assert sg.get.label_sets(mapped).shape == (100, 5)
    assert len(sg.get.expression(mapped, batch="batch_0")) == 100


def test_reference_cells_get_their_own_latents_back(halves, simulated):
    mapped = sg.tl.map_query(simulated[:200], halves[0], key_added="new", copy=True)
    np.testing.assert_allclose(mapped.obsm["new_group"], halves[0].obsm["z_group"], atol=1e-3)
    assert set(mapped.uns) == {"new", "new_grasp"}


def test_without_alignment_chunks_and_company_do_not_matter(model, query, monkeypatch):
    whole = sg.tl.map_query(query, model, align=False, copy=True)
    monkeypatch.setattr(chunks, "CHUNK_VALUES", 7 * 200)
    for cells in (slice(None), slice(5, 6)):
        part = sg.tl.map_query(query[cells], model, align=False, copy=True)
        for key, values in part.obsm.items():
            np.testing.assert_allclose(values, whole.obsm[key][cells], atol=1e-3)


def test_genes_reordered_extra_or_missing(model, query, log):
    extra = query[:, :30].copy()
    extra.var_names = "extra_" + extra.var_names
    wider = ad.concat([extra, query[:, ::-1]], axis=1)
    np.testing.assert_allclose(proba(wider, model), proba(query, model), atol=1e-4)
    assert (proba(query[:, 50:], model).argmax(1) == query.obs["cell_type"].cat.codes).mean() > 0.95
    assert "150 of the reference's 200 genes" in log()


def test_other_gene_names(model, query):
    expected = proba(query, model)
    query.var["symbol"], query.var_names = query.var_names.str.upper(), [f"ENSG{i}" for i in range(200)]
    with pytest.raises(ValueError, match=r"'gene_0'.*'ENSG0'.*gene_symbols="):
        sg.tl.map_query(query, model)
    np.testing.assert_array_equal(proba(query, model, gene_symbols="symbol"), expected)


@pytest.mark.parametrize("base", [None, 2])
def test_counts_and_logged_values_are_converted(halves, model, query, simulated, assert_near, base):
    expected = proba(query, model)
    np.testing.assert_allclose(proba(logged(query, base=base), model), expected, atol=1e-3)
    np.testing.assert_allclose(proba(logged(query, base=base)[:1], model), expected[:1], atol=1e-3)
    reference = sg.tl.scsemigcn(logged(simulated[:200], base=base), "label", copy=True)
    assert_near(proba(query, reference), expected)


def test_scaled_values_are_refused_against_counts(model, query):
    query.X = query.X.toarray() - 1
    with pytest.raises(ValueError, match="'counts' values and the query 'scaled'"):
        sg.tl.map_query(query, model)


def test_a_type_that_the_reference_lacks_and_an_empty_cell(simulated, query):
    reference = sg.tl.scsemigcn(
        simulated[:200][simulated.obs["cell_type"][:200] != "type_0"], "label", copy=True
    )
    query.X.data[: query.X.indptr[1]] = 0
    sg.tl.map_query(query, reference)
    missing = query.obs["cell_type"] == "type_0"
    assert query.obs["scsemigcn"].isna().iloc[0]
    assert roc_auc_score(missing, query.obs["scsemigcn_novelty"]) > 0.7
    confidence = query.obs["scsemigcn_confidence"]
    assert confidence[missing].mean() < confidence[~missing].mean() - 0.05
    assert sg.tl.map_query(query, reference, force=True, copy=True).obs["scsemigcn"].notna().all()


def test_a_population_that_the_reference_left_unassigned(simulated, query):
    reference = simulated[:200].copy()
    reference.obs["label"] = reference.obs["label"].cat.remove_categories("type_2")
    sg.tl.scsemigcn(reference, "label")
    sg.tl.map_query(query, reference)
    assert (query.obs["scsemigcn"].isna() == (query.obs["cell_type"] == "type_2")).mean() > 0.9


def test_known_and_new_batches():
    adata = sg.datasets.simulate(
        1200, 300, n_groups=4, n_batches=3, batch_effect=0.8, labelled=0.1, imbalance=0.2
    )
    new, later = (adata.obs["batch"] == "batch_2").to_numpy(), np.arange(1200) >= 900
    reference = sg.tl.scsemigcn(adata[~new & ~later], "label", batch_key="batch", copy=True)
    for cells, options in ((later & ~new, {}), (new, {}), (later, {"batch_key": "batch"})):
        mapped = sg.tl.map_query(adata[cells], reference, copy=True, **options)
        assert sg.metrics.annotation(mapped, "cell_type").accuracy > 0.97


def test_a_model_of_a_representation(fitted, simulated):
    adata = ad.AnnData(obs=simulated.obs.copy(), obsm={"X_own": 3 * fitted.obsm["X_simlr"] + 1})
    model = sg.get.model(sg.tl.scsemigcn(adata[:200], "label", use_rep="X_own", copy=True))
    assert (
        sg.metrics.annotation(
            sg.tl.map_query(adata[200:], model, use_rep="X_own", copy=True), "cell_type"
        ).accuracy
        > 0.97
    )
    with pytest.raises(ValueError, match="Pass use_rep="):
        sg.tl.map_query(adata, model)


def test_a_query_scaled_by_itself_is_refused(simulated):
    adata = logged(simulated)
    adata.X = adata.X.toarray() - adata.X.toarray().mean(0)
    reference, query = sg.tl.scsemigcn(adata[:200], "label", copy=True), adata[200:].copy()
    assert sg.metrics.annotation(sg.tl.map_query(query, reference, copy=True), "cell_type").accuracy > 0.95
    query.X -= query.X.mean(0)
    with pytest.raises(ValueError, match="centred on its own cells"):
        sg.tl.map_query(query, reference)


@pytest.mark.parametrize("name", ["type_1", "type_2"])
def test_a_sorted_sample_keeps_its_type(model, query, name):
    query = query[query.obs["cell_type"] == name].copy()
    sg.tl.map_query(query, model)
    assert (query.obs["scsemigcn"] == name).mean() > 0.9
