"""Public names have whole docstrings, by numpydoc's validation and a few rules of our own."""

import inspect
import re

import numpy as np
import pytest
from numpydoc.validate import validate
from sklearn.base import clone

import riemann_sklearn as rs
from riemann_sklearn import plotting
from tests.test_contract import ALL, training_set

#: A summary may start on the first line, and needs no extended one.
WAIVED = {"GL01", "ES01"}
#: A method's class has the example and the links.
WAIVED_FOR_METHODS = WAIVED | {"EX01", "SA01"}
WITHOUT_A_FORMULA = (
    "datasets|plotting|predict_map|make_|Decimator|SSVEPCovariances|Warning|find_missing"
)

PUBLIC = {
    f"{module.__name__}.{name}": member
    for module in (rs, rs.geometry, rs.stats, rs.datasets, plotting)
    for name in module.__all__
    if callable(member := getattr(module, name))
}
METHODS = [
    f"{path}.{name}"
    for path, owner in PUBLIC.items()
    if inspect.isclass(owner)
    for name, method in inspect.getmembers(owner, inspect.isroutine)
    if not re.match(r"_|set_\w+_request", name)
    and getattr(method, "__module__", "").startswith("riemann_sklearn")
]


def faults(path, waived):
    return [text for code, text in validate(path)["errors"] if code not in waived]


@pytest.mark.parametrize("path", PUBLIC)
def test_classes_and_functions(path):
    assert faults(path, WAIVED) == []
    if not re.search(WITHOUT_A_FORMULA, path):
        assert "References\n" in PUBLIC[path].__doc__


@pytest.mark.parametrize("path", METHODS)
def test_methods(path):
    assert faults(path, WAIVED_FOR_METHODS) == []


@pytest.mark.parametrize("estimator", ALL, ids=lambda e: type(e).__name__)
def test_every_fitted_attribute_is_listed(estimator):
    fitted = vars(clone(estimator).fit(*training_set(estimator, np.random.default_rng(0))))
    listed = re.findall(r"^\s*(\w+_) :", type(estimator).__doc__, re.MULTILINE)
    assert {name for name in fitted if name.endswith("_")} <= set(listed)
