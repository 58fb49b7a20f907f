import os

import dask.array as da
import joblib
import numpy as np
import pytest
import xarray as xr
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from tests.oracles import classes


@pytest.fixture
def problem(rng):
    X, y = classes(rng, 20, hermitian=True)
    model = make_pipeline(rs.Regularizer(), rs.MixtureClassifier(random_state=0))
    picks = rng.integers(60, size=(300, 250))
    names = np.array(["sea", "town", "wood"])[y]
    scene, expected = X[picks].astype(np.complex64), np.ma.masked_array(names[picks])
    scene[0, 1], scene[299, 3, 1, 1], scene[100:150, :100] = 0, np.nan, 0
    expected[0, 1] = expected[299, 3] = expected[100:150, :100] = np.ma.masked
    return model.fit(X, names), scene, expected


def test_pixels_without_data_stay_masked(problem, capsys):
    model, scene, expected = problem
    assert rs.predict_map(model, scene, n_jobs=2, verbose=True).tolist() == expected.tolist()
    assert "100%" in capsys.readouterr().err
    scene = np.ma.masked_array(scene)
    scene[7, 7, 0, 2] = expected[7, 7] = np.ma.masked
    assert rs.predict_map(model, scene).tolist() == expected.tolist()
    assert rs.predict_map(model, np.zeros((2, 2, 3, 3))).mask.all()


def test_a_bad_pixel_is_named(problem):
    model, scene, _ = problem
    scene[280, 17, 0, 1] += 50
    with pytest.raises(ValueError, match=r"\(280, 17\) is not Hermitian"):
        rs.predict_map(model, scene)
    lazy = rs.predict_map(model, da.from_array(scene, chunks=100))
    with pytest.raises(ValueError, match=r"\(280, 17\)"):
        lazy.compute()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_pixels_beyond_repair_are_masked_and_counted(problem, n_jobs):
    model, scene, expected = problem
    scene[20, 17] = [[0, 1, 0], [1, 0, 0], [0, 0, 0]]
    scene[200:] *= -1
    expected[20, 17] = expected[200:] = np.ma.masked
    with pytest.warns(UserWarning, match=r"Masked 25,000 pixels .* \(20, 17\)") as caught:
        assert rs.predict_map(model, scene, n_jobs=n_jobs).tolist() == expected.tolist()
    assert len(caught) == 1


def test_on_a_cluster_of_processes(problem, rng):
    model, scene, expected = problem
    X, y = classes(rng, 30)

    class Traced(rs.RiemannianGaussianMixture):
        def _fit_samples(self, *args):
            self.process_ = os.getpid()
            return super()._fit_samples(*args)

    search = GridSearchCV(rs.HuberCentroidClassifier(), {"threshold": [0, "auto"]}, n_jobs=-1)
    mixtures = rs.MixtureClassifier(Traced(2), random_state=0, n_jobs=-1)
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):
        with joblib.parallel_config(backend="dask"):
            assert search.fit(X, y).best_score_ == 1
            remote = mixtures.fit(X, y).predict_proba(X)
            assert rs.HuberCentroidClassifier(n_jobs=-1).fit(X, y).score(X, y) == 1
        lazy = rs.predict_map(model, da.from_array(scene, chunks=(50, 100, 2, 2)))
        assert isinstance(lazy, da.Array)
        assert lazy.compute().tolist() == expected.tolist()
    assert os.getpid() not in [mixture.process_ for mixture in mixtures.mixtures_]
    assert_array_equal(remote, mixtures.set_params(n_jobs=None).fit(X, y).predict_proba(X))


def test_a_regressor_keeps_its_fractions(rng):
    X, y = classes(rng, 4)
    model = make_pipeline(rs.TangentSpace(), Ridge()).fit(X, y)
    assert_array_equal(rs.predict_map(model, X.reshape(3, 4, 3, 3)).ravel(), model.predict(X))


@pytest.mark.parametrize(("first", "gap"), [(0, -1), (1, 0)])
@pytest.mark.parametrize("chunks", [None, 2])
def test_a_data_array_keeps_its_coordinates(rng, first, gap, chunks):
    X, y = classes(rng, 4)
    model = rs.HuberCentroidClassifier().fit(X, y + first)
    X[0] = np.nan
    scene = xr.DataArray(X.reshape(3, 4, 3, 3), {"x": [5, 6, 7, 8]}, list("yxij"))
    found = rs.predict_map(model, scene.chunk(chunks) if chunks else scene)
    assert found.values.ravel().tolist() == [gap, *(y[1:] + first)]
    assert (found.attrs["_FillValue"], found.x.values.tolist()) == (gap, [5, 6, 7, 8])


@pytest.mark.parametrize("chunks", [None, 2])
def test_the_no_data_value_is_a_gap(rng, chunks):
    X, y = classes(rng, 4)
    model = rs.HuberCentroidClassifier().fit(X, y + 1)
    X[0] = X[5, 1, 2] = -9999
    scene = xr.DataArray(X.reshape(3, 4, 3, 3), dims=list("yxij"), attrs={"_FillValue": -9999})
    found = rs.predict_map(model, scene.chunk(chunks) if chunks else scene)
    assert_array_equal(found.values.ravel(), np.where(np.isin(range(12), [0, 5]), 0, y + 1))


def test_matrices_may_be_larger_than_those_of_a_scene_classifier():
    model = rs.HuberCentroidClassifier().fit([np.eye(40), 9 * np.eye(40)], [1, 2])
    scene = np.array([[1.5, 8]])[..., None, None] * np.eye(40)
    assert_array_equal(rs.predict_map(model, scene), [[1, 2]])
