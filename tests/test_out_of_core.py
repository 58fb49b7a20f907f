"""A memmap or a Dask array gives the model that the array would, and is never read whole."""

import mmap
import threading

import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from dask.distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from riemann_sklearn._linalg import samples, streams
from tests.oracles import classes

ESTIMATORS = [
    rs.HuberCentroidClassifier(),
    rs.HuberCentroidClassifier(0, metric="logeuclid"),
    rs.MixtureClassifier(rs.RiemannianGaussianMixture(2), random_state=0),
    rs.RiemannianGaussianMixture("bic", random_state=0),
    rs.WishartMixture(3, random_state=0),
    rs.RiemannianKMeans(3, n_init=1, random_state=0),
    rs.OutlierDetector(),
    make_pipeline(rs.Regularizer(), rs.Recenter(), rs.TangentSpace()),
]


def output(model, X):
    name = next(n for n in ("score_samples", "predict_proba", "transform") if hasattr(model, n))
    return getattr(model, name)(X)


@pytest.fixture
def problem(rng, monkeypatch):
    monkeypatch.setattr(streams, "_PART_SIZE", 3000)
    monkeypatch.setattr(streams, "_SMALL_FILE", 0)
    return classes(rng, 300, (2, 2, 2), hermitian=True)


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=lambda e: type(e).__name__)
@pytest.mark.parametrize("kind", ["memmap", "dask"])
def test_the_model_is_that_of_the_array(problem, tmp_path, estimator, kind):
    X, y = problem
    np.save(tmp_path / "X.npy", X)
    stored = (
        np.load(tmp_path / "X.npy", mmap_mode="r")
        if kind == "memmap"
        else da.from_array(X, (500, 1, 2, 1))
    )
    found = output(clone(estimator).fit(stored, y), stored)
    assert isinstance(found, da.Array) == (kind == "dask")
    assert_allclose(found, output(clone(estimator).fit(X, y), X), atol=1e-6)


def test_no_step_holds_all_samples(problem, tmp_path, monkeypatch):
    (X, y), sizes, create = problem, [], samples.Batch.__init__
    monkeypatch.setattr(
        samples.Batch,
        "__init__",
        lambda self, *args: (sizes.append(len(args[0])), create(self, *args))[1],
    )
    monkeypatch.setattr(samples.Samples, "at_once", lambda self, count: min(count, 300))
    np.save(tmp_path / "X.npy", X)
    for stored in (np.load(tmp_path / "X.npy", mmap_mode="r"), da.from_array(X)):
        for estimator in ESTIMATORS[:-1]:
            clone(estimator).fit(stored, y)
        assert_allclose(
            rs.geometry.median(stored, np.arange(900)),
            rs.geometry.median(stored[1:], np.arange(1, 900)),
        )
    assert max(sizes) < len(X) / 2


def test_results_stay_lazy_and_errors_name_their_sample(problem):
    X, y = problem
    model, bad, started = rs.HuberCentroidClassifier().fit(X, y), X.copy(), []
    bad[777, 1] *= -1
    with Callback(start=started.append):
        lazy = model.predict(da.from_array(bad, 200))
    assert not started
    for call in (lazy.compute, lambda: model.fit(da.from_array(bad, 200), y)):
        with pytest.raises(ValueError, match="Sample 777 of X, matrix 1, is not positive"):
            call()


def test_a_private_mapping_keeps_its_changes(problem, tmp_path):
    np.save(tmp_path / "X.npy", problem[0])
    changed = np.load(tmp_path / "X.npy", mmap_mode="c")
    changed *= 2
    assert_allclose(rs.geometry.mean(changed), 2 * rs.geometry.mean(problem[0]))
    assert_allclose(changed, 2 * problem[0])


def test_a_fit_on_a_cluster_survives_the_loss_of_a_worker(problem, monkeypatch):
    X, y = problem
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    passes, total, killed = [], streams.DaskStream.total, threading.Event()
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster):

        def total_and_kill(self, *args):
            passes.append(None)
            if len(passes) == 3:
                cluster.workers[0].process.process._process.kill()
                killed.set()
            return total(self, *args)

        monkeypatch.setattr(streams.DaskStream, "total", total_and_kill)
        stored = da.from_array(X, 200).persist()
        for estimator in (ESTIMATORS[0], ESTIMATORS[4]):
            found = output(clone(estimator).fit(stored, y), stored)
            assert_allclose(found.compute(), output(clone(estimator).fit(X, y), X), atol=1e-6)
    assert killed.is_set()


@pytest.mark.parametrize(
    ("estimator", "method"),
    [
        (rs.Regularizer(0.3), "transform"),
        (rs.ChannelImputer(2), "transform"),
        (rs.TangentSpace(excess_level="split"), "transform"),
        (rs.HuberCentroidClassifier(), "predict_proba"),
        (rs.MixtureClassifier(), "predict"),
    ],
    ids=str,
)
def test_a_lazy_result_keeps_the_model_that_it_was_asked_of(rng, estimator, method):
    X, y = classes(rng, 20, (4, 4))
    model = clone(estimator).fit(X, y)
    expected, lazy = (getattr(model, method)(Z) for Z in (X, da.from_array(X)))
    model.fit(50 * X[::2] * np.outer(*[np.arange(1, 5)] * 2), y[::2] + 10)
    assert_allclose(lazy.compute(), expected, atol=1e-9)


def test_a_fit_keeps_the_changes_in_a_private_mapping(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "_SMALL_FILE", 0)
    np.tile(np.eye(4), (1000, 1, 1)).tofile(tmp_path / "matrices")
    with open(tmp_path / "matrices", "rb") as file:
        X = np.ndarray((1000, 4, 4), buffer=mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    X *= 5
    X.flags.writeable = False
    assert_allclose(rs.TangentSpace().fit(X).reference_, 5 * np.eye(4), atol=1e-9)
    assert (X[:, 0, 0] == 5).all()
