"""What holds for every picture."""

from functools import partial
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from anndata import AnnData

import scsemigcn_scanpy as sg

ARGUMENTS = {"confusion": {"truth_key": "cell_type"}, "latents": {"method": "tsne", "max_cells": 20}}


@pytest.fixture(params=sg.pl.__all__)
def plot(request):
    return partial(getattr(sg.pl, request.param), **ARGUMENTS.get(request.param, {}))


def test_show_follows_scanpy(plot, drawn, monkeypatch):
    shown = []
    monkeypatch.setattr(plt, "show", lambda: shown.append(True))
    assert plot(drawn) is None
    sc.settings.autoshow = False
    assert all(isinstance(ax, plt.Axes) for ax in np.ravel(plot(drawn)))
    assert len(shown) == 1


def test_draws_in_the_given_axes_and_changes_nothing(plot, drawn, fitted_once):
    figure, (left, right) = plt.subplots(1, 2)
    axes = np.ravel(plot(drawn, ax=right, show=False))
    assert all(ax.has_data() and ax.get_position().x0 > left.get_position().x1 for ax in axes)
    assert not left.has_data()
    assert plt.get_fignums()[-1] == figure.number

    own = np.ravel(plt.subplots(len(axes))[1])
    assert list(np.ravel(plot(drawn, ax=own, show=False))) == list(own)
    pd.testing.assert_frame_equal(drawn.obs, fitted_once.obs)
    assert (set(drawn.uns), set(drawn.obsm)) == (set(fitted_once.uns), set(fitted_once.obsm))


def test_nothing_is_clipped_or_covered_with_30_types(plot, drawn):
    names = [f"{name}, subtype {i % 10}" for i, name in enumerate(drawn.obs["cell_type"])]
    drawn.obs["scsemigcn"] = drawn.obs["cell_type"] = pd.Categorical(names)
    axes = np.ravel(plot(drawn, show=False))
    figure = axes[0].figure
    figure.canvas.draw()
    boxes = [ax.get_tightbbox() for ax in axes]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))
    assert not any(ax.get_legend().get_window_extent().overlaps(ax.bbox) for ax in axes if ax.get_legend())


def test_without_results_the_error_leaves_no_figure(plot, drawn):
    plt.close("all")
    with pytest.raises(KeyError, match=r"Run (tl|pp)\.|'scsemigcn' is not in adata.obs"):
        plot(AnnData(drawn.X, obs=drawn.obs[["cell_type"]]))
    assert not plt.get_fignums()


def test_the_wrong_number_of_axes_is_refused(drawn):
    with pytest.raises(ValueError, match=r"4 panel.* 2 axes"):
        sg.pl.annotation(drawn, ax=plt.subplots(2)[1])
