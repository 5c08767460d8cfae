"""Simulated cells, and fits that several modules read. No test may change a fit."""

import pytest

import scsemigcn_scanpy as sg


@pytest.fixture(scope="package")
def fitted():
    """The batch effect dominates, composition is uneven, and a tenth of the cells are labelled."""
    adata = sg.datasets.simulate(1500, 500, n_groups=4, batch_effect=0.7, labelled=0.1)
    sg.tl.grasp(adata, "batch", "label")
    return adata


@pytest.fixture(scope="package")
def nested():
    """Six samples, three in each of two conditions."""
    adata = sg.datasets.simulate(1500, 400, n_groups=3, n_batches=6, n_conditions=2, batch_effect=0.2)
    sg.tl.grasp(adata, "batch", "cell_type", "condition")
    return adata


@pytest.fixture
def small():
    return sg.datasets.simulate(150, 80, n_groups=3, n_batches=2, labelled=0.3)


@pytest.fixture(scope="package")
def brief():
    """`tl.grasp` for one epoch, for tests that are not about how well it separates."""

    def run(adata, batch_key="batch", group_key="cell_type", *args, **options):
        return sg.tl.grasp(adata, batch_key, group_key, *args, **{"max_epochs": 1, "copy": True, **options})

    return run
