"""The attribute graphs."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._graph import attribute


def linked(adata, graph, column):
    """The values of `column` at the two ends of each edge."""
    values = adata.obs[column].to_numpy(str)
    return tuple(values[end] for end in adata.obsp[f"{graph}_connectivities"].nonzero())


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**16), st.integers(2, 60), st.integers(1, 12), st.integers(1, 6))
def test_the_search_finds_what_all_distances_do(seed, n_cells, n_labels, k):
    random = np.random.default_rng(seed)
    points, labels = random.normal(size=(n_cells, 4)), random.integers(-1, n_labels, n_cells)
    allowed = (labels[:, None] != labels) & (labels >= 0) & (labels[:, None] >= 0)
    distances = np.pad(
        np.where(allowed, cdist(points, points), np.inf), ((0, 0), (0, k)), constant_values=np.inf
    )
    index = attribute.other_label_neighbours(points.astype(np.float32), labels, k)
    np.testing.assert_allclose(np.take_along_axis(distances, index, 1), np.sort(distances)[:, :k], atol=1e-4)


def test_with_a_hundred_batches_a_cell_takes_part_in_seven_searches(monkeypatch):
    queries, nearest = [], attribute.nearest
    monkeypatch.setattr(attribute, "nearest", lambda *args: queries.append(len(args[1])) or nearest(*args))
    points = np.random.default_rng(0).normal(size=(1000, 3)).astype(np.float32)
    attribute.other_label_neighbours(points, np.arange(1000) % 100, 5)
    assert 6 * 1000 < sum(queries) <= 7 * 1000


def test_offsets_follow_the_batch_effect_and_not_the_composition():
    random = np.random.default_rng(0)
    batch = np.repeat([0, 1], 300)
    group = (random.random(600) < 0.2 + 0.6 * batch).astype(int)
    points = (
        random.normal(size=(600, 6))
        + np.outer(group, [12, 0, 0, 0, 0, 0])
        + np.outer(batch, [0, 9, 0, 0, 0, 0])
    )
    offsets = attribute.batch_offsets(points.astype(np.float32), batch, 15, group=group)
    np.testing.assert_allclose(offsets[1] - offsets[0], [0, 9, 0, 0, 0, 0], atol=1)


def test_edges_join_similar_cells_with_different_labels(nested):
    for name in ("cross_batch", "cross_group", "within_condition"):
        graph = nested.obsp[f"{name}_connectivities"]
        assert isinstance(graph, sparse.csr_matrix)
        assert (graph != graph.T).nnz == 0
        assert nested.n_obs < graph.nnz <= 30 * nested.n_obs
    assert np.not_equal(*linked(nested, "cross_batch", "batch")).all()
    assert np.equal(*linked(nested, "cross_batch", "cell_type")).all()
    assert np.not_equal(*linked(nested, "cross_group", "cell_type")).all()
    assert np.equal(*linked(nested, "cross_group", "batch")).mean() > 0.5
    assert np.not_equal(*linked(nested, "within_condition", "batch")).all()
    assert np.equal(*linked(nested, "within_condition", "condition")).all()


@pytest.mark.parametrize("labelled", [True, False])
def test_types_of_one_batch_are_not_tied_to_strangers(labelled):
    adata = sg.datasets.simulate(800, 400, n_groups=5, n_batches=2, imbalance=0, labelled=0.3)
    pairs = adata.obs["cell_type"].astype(str) + adata.obs["batch"].astype(str)
    adata = adata[~pairs.isin(["type_3batch_0", "type_4batch_1"])].copy()
    private = adata.obs["cell_type"].isin(["type_3", "type_4"]).to_numpy()
    adata.obs["label"] = adata.obs["label"].mask(private & (not labelled))
    sg.pp.attribute_graphs(adata, "batch", "label")
    has_edge = np.diff(adata.obsp["cross_batch_connectivities"].indptr) > 0
    assert has_edge[private].mean() < 0.05
    assert has_edge[~private].mean() > 0.8


def test_use_rep_decides_who_is_similar(small):
    small.obsm["line"] = np.random.default_rng(0).random((small.n_obs, 1))
    sg.pp.attribute_graphs(small, "batch", "cell_type", use_rep="line", n_neighbors=1, key_added="own")
    first, second = small.obsp["own_cross_group_connectivities"].nonzero()
    assert np.abs(small.obsm["line"][first] - small.obsm["line"][second]).max() < 0.1


def test_grasp_reuses_the_graphs_until_their_input_changes(small, brief):
    sg.pp.attribute_graphs(small, "batch", "cell_type", n_neighbors=3)
    key = "cross_group_connectivities"
    small.obsp[key] = 2 * small.obsp[key]
    assert brief(small).obsp[key].max() == 2

    relabelled, deeper = small.copy(), small.copy()
    relabelled.obs["cell_type"] = np.roll(small.obs["cell_type"].to_numpy(), 1)
    deeper.X = 2 * deeper.X
    for changed in (small[::-1], small[:100], relabelled, deeper):
        result = brief(changed)
        assert result.obsp[key].max() == 1
        assert result.uns["attribute_graphs"]["params"]["n_neighbors"] == 3
