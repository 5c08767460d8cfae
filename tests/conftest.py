import anndata as ad
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import settings
from scipy import sparse

import scsemigcn_scanpy as sg
from scsemigcn_scanpy._io import report

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=15, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _threads():
    """scanpy starts numba, which overrides OMP_NUM_THREADS for torch too. Exact comparisons need one count."""
    before = torch.get_num_threads()
    yield
    if torch.get_num_threads() != before:
        torch.set_num_threads(before)


@pytest.fixture(scope="session")
def simulated():
    """Four distinct types in two mild batches, with a tenth of the cells labelled. Copy it before writing."""
    return sg.datasets.simulate(
        300, 200, n_groups=4, n_batches=2, batch_effect=0.1, labelled=0.1, imbalance=0.3
    )


@pytest.fixture
def cells(simulated):
    return simulated.copy()


@pytest.fixture(scope="session")
def fitted(simulated):
    return sg.tl.scsemigcn(simulated, "label", copy=True)


@pytest.fixture
def annotated(fitted):
    return fitted.copy()


@pytest.fixture(params=["h5ad", "zarr"])
def reloaded(request, tmp_path):
    """Writes an AnnData and reads it back."""

    def reload(adata):
        path = tmp_path / f"cells.{request.param}"
        getattr(adata, f"write_{request.param}")(path)
        return getattr(ad, f"read_{request.param}")(path)

    return reload


@pytest.fixture(scope="session")
def assert_same():
    """Compares the slots of two AnnData objects, or any two nested values, exactly."""

    def compare(a, b):
        if isinstance(a, ad.AnnData):
            for slot in ("X", "obs", "var", "layers", "obsm", "obsp", "uns"):
                compare(getattr(a, slot), getattr(b, slot))
        elif isinstance(a, pd.DataFrame):
            assert (list(a.index), list(a.columns)) == (list(b.index), list(b.columns))
            for name in a:
                compare(a[name].astype(str).tolist(), b[name].astype(str).tolist())
        elif sparse.issparse(a):
            compare(a.toarray(), b.toarray())
        elif hasattr(a, "keys"):
            assert set(a) == set(b)
            for key in a:
                compare(a[key], b[key])
        elif np.asarray(a).dtype.kind in "OUT":
            np.testing.assert_equal(np.asarray(a).tolist(), np.asarray(b).tolist())
        else:
            np.testing.assert_array_equal(a, b)

    return compare


@pytest.fixture(scope="session")
def assert_near():
    """Compares class probabilities of runs that differ in rounding, which training amplifies in a few cells."""

    def compare(a, b):
        assert (a.argmax(1) == b.argmax(1)).mean() >= 0.995
        assert np.abs(a - b).mean() < 0.005

    return compare


@pytest.fixture
def log(monkeypatch):
    """Gives what the package has logged so far."""
    lines = []
    for level in ("info", "warning"):
        monkeypatch.setattr(report, level, lines.append)
    return lambda: "\n".join(lines)
