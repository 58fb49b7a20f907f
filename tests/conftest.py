import matplotlib
import numpy as np
import pytest
from hypothesis import settings

matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=[False, True], ids=["real", "hermitian"])
def hermitian(request):
    return request.param


@pytest.fixture
def pyriemann():
    pytest.importorskip("numpy", minversion="2", reason="pyRiemann needs NumPy 2")
    import pyriemann

    return pyriemann
