import mne
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import riemann_sklearn as rs
from riemann_sklearn.signals._sources import changed_sources
from tests.signals.simulation import STIMULI, cosine, eeg, mixing

MODELS = {
    "recipe": rs.make_eeg_classifier("imagery", 128),
    "scaled": make_pipeline(
        make_pipeline(rs.SignalCovariances(), rs.Regularizer(), rs.TangentSpace()),
        StandardScaler(),
        "passthrough",
        LogisticRegression(),
    ),
    "reduced": make_pipeline(
        rs.SignalCovariances(), rs.Regularizer(), rs.SpatialFilter(3), rs.TangentSpace(), Ridge()
    ),
    "csp": make_pipeline(
        rs.SignalCovariances(), rs.Regularizer(), rs.SpatialFilter(3, log=True), GaussianNB()
    ),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("reference", [np.eye(6), np.eye(6) - 1 / 6], ids=["own", "average"])
def test_the_first_pattern_is_the_source_that_falls_silent(name, reference):
    X, y = eeg("imagery", 100, seconds=3)
    X = reference @ np.delete(mixing(6), 5, 1) @ np.linalg.solve(mixing(6), X)[:, :5]
    found = rs.spatial_patterns(MODELS[name].fit(X, y), X, 2)
    assert found.patterns.shape == (2, 6)
    assert cosine(found.patterns[0], reference @ mixing(6)[:, 0]) > 0.99
    # Its power falls to a quarter between the classes, which lie two standard deviations apart.
    assert found.effects[0] == pytest.approx(np.log(0.25) / 2, rel=0.15)
    assert abs(found.effects[1]) < 0.2


def test_classes_and_bands_get_an_axis_each(rng):
    y, sources = np.arange(90) % 3, rng.normal(size=(90, 5, 400))
    sources[np.arange(90), y] *= 2
    X, front = mixing(5) @ sources, rs.SignalCovariances("scm", [(5, 20), (20, 45)], 100)
    model = make_pipeline(front, rs.TangentSpace(), rs.CalibratedRidgeClassifier()).fit(X, y)
    for found in rs.spatial_patterns(model, X), rs.spatial_patterns(model[1:], front.transform(X)):
        assert found.patterns.shape == (3, 2, 4, 5)
        assert (found.effects[..., 0] > 0).all()
        assert min(cosine(found.patterns[k, 1, 0], mixing(5)[:, k]) for k in range(3)) > 0.98


@pytest.mark.filterwarnings("ignore:Montage name")
def test_mne_draws_them():
    X, y = eeg("imagery", 30)
    info = mne.create_info(["C3", "C4", "Cz", "Fz", "Pz", "Oz"], 128, "eeg")
    info["bads"] = ["Fz"]
    epochs = mne.EpochsArray(X, info.set_montage("biosemi64"), verbose="error")
    found = rs.spatial_patterns(rs.make_eeg_classifier("imagery").fit(epochs, y), epochs)
    assert found.ch_names == ["C3", "C4", "Cz", "Pz", "Oz"]
    image, _ = mne.viz.plot_topomap(found.patterns[0], epochs.pick(found.ch_names).info, show=False)
    assert np.isfinite(image.get_array()).any()


def test_models_with_no_way_back_are_refused():
    X, y = eeg("erp", 40)
    with pytest.raises(ValueError, match="or a Pipeline with a TangentSpace"):
        rs.spatial_patterns(make_pipeline(rs.Decimator(128)).fit(X), X)
    model = make_pipeline(rs.ERPCovariances(1), rs.TangentSpace(), Ridge()).fit(X, y)
    with pytest.raises(ValueError, match="ERPCovariances has no inverse_transform"):
        rs.spatial_patterns(model, X)


def test_recentred_groups_have_no_common_sensors():
    X, y = eeg("imagery", 20)
    model = rs.make_eeg_classifier("imagery", 128)
    model.steps.insert(-2, ("recenter", rs.Recenter()))
    with pytest.raises(ValueError, match="own sensors"):
        rs.spatial_patterns(model.fit(X, y), X)


@pytest.mark.parametrize("nudge", [-1e-9, 1e-9])
def test_rounding_does_not_choose_the_sign_of_a_dipole(nudge):
    film = np.kron([1, 0.5], [1, -1 + nudge, 0.2])
    (pattern,), _ = changed_sources(np.eye(6), np.eye(6) + np.outer(film, film), 2, 1)
    assert pattern[0] > 0 > pattern[1]


@pytest.mark.parametrize("paradigm", ["erp", "ssvep"])
def test_the_first_pattern_of_a_response_is_its_source(paradigm):
    X, y = eeg(paradigm, 200)
    model = rs.make_eeg_classifier(paradigm, 128, STIMULI if paradigm == "ssvep" else None)
    found = rs.spatial_patterns(model.fit(X, y), X)
    assert cosine(found.patterns[0], mixing(6)[:, 0]) > 0.95
    assert found.effects[0] > 2 * abs(found.effects[1:]).max()
