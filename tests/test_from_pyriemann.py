"""docs/from-pyriemann.md names everything in pyRiemann, and what it calls the same is."""

import importlib
import inspect
import pkgutil
import re
from pathlib import Path

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import parse as parse_version
from scipy.spatial.distance import pdist
from sklearn import linear_model, neighbors, pipeline, svm
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise

import riemann_sklearn as rs
from tests.oracles import definite

PAGE = (Path(__file__).parents[1] / "docs" / "from-pyriemann.md").read_text("utf-8")
ROWS = re.findall(r"^\| `(.+?)` \| `(.+?)` \| (\w[\w ]*) \|", PAGE, re.MULTILINE)
METRICS = ["riemann", "logeuclid", "logchol", "wasserstein", "euclid"]
SIGNAL_ROWS = PAGE[PAGE.index("## Estimators of signals") :]


@pytest.fixture
def public(pyriemann):
    """Return pyRiemann's public classes and functions, without its helpers in `utils`."""
    found = {}
    for info in pkgutil.walk_packages(pyriemann.__path__, "pyriemann."):
        if not re.search(r"\._(?!estimators|tools)|utils\.(?!viz)|optimization", info.name):
            members = vars(importlib.import_module(info.name)).items()
            found |= {
                name: member
                for name, member in members
                if (inspect.isfunction(member) or inspect.isclass(member))
                and member.__module__ == info.name
                and not name.startswith("_")
            }
    return found


def test_every_public_name_is_mapped(public):
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", PAGE))))
    suffixes = "|".join([*METRICS, "chol", "thompson", "poweuclid"])
    families = {re.sub(f"_({suffixes})$", "", name) for name in public.keys() - words}
    assert len(public) > 150
    assert {name for name in families - words - {"mean"} if not name.startswith("is_")} == set()


@pytest.mark.parametrize(("theirs", "ours", "same"), ROWS, ids=[row[0][:30] for row in ROWS])
def test_row(rng, public, theirs, ours, same):
    if theirs.startswith("Kmeans") and parse_version(sklearn.__version__) >= parse_version("1.10"):
        pytest.skip("pyRiemann 0.12's k-means fails on this scikit-learn.")
    y = np.arange(40) % 2
    X = definite(rng, 40, 4) * np.outer(*[[1, 1, 1, 1.5]] * 2) ** y[:, None, None]
    trials = rng.normal(size=(40, 4, 60)) + y[:, None, None] * rng.normal(size=(4, 60))
    data = trials - trials.mean(axis=-1, keepdims=True) if theirs in SIGNAL_ROWS else X
    given = {"X": X, "y": y, "A": X[0], "B": X[1], "V": (X[2] - X[3]) / 9, "w": rng.random(40)}
    given |= {
        "groups": (np.arange(40) // 20).astype(str),
        "np": np,
        "g": rs.geometry,
        "inv": np.linalg.inv,
    }
    own = {
        name: x
        for module in (linear_model, neighbors, pipeline, svm, pairwise, rs)
        for name, x in vars(module).items()
    }

    def run(expression, names):
        result = eval(expression, names)
        if not isinstance(result, BaseEstimator):
            return result
        result.fit(data, y)
        return (
            result.transform(data)
            if hasattr(result, "transform") and "Neighbor" not in ours
            else result.predict(data)
        )

    for metric in METRICS if "metric" in ours else METRICS[:1]:
        expected, found = (
            run(code, names | given | {"metric": metric})
            for code, names in [(theirs, public), (ours, own)]
        )
        if same == "labels":
            assert_array_equal(found, expected)
            continue
        if same == "distances":
            measure = pdist if found.ndim == 2 else rs.geometry.pairwise_distances
            expected, found = measure(expected), measure(found)
        if same == "up to a factor":
            expected, found = (each / each[:, :1, :1] for each in (expected, found))
        assert_allclose(found, expected, rtol=1e-5, atol=1e-6)
