import numpy as np
import pytest
from numpy.testing import assert_allclose

import riemann_sklearn as rs
from riemann_sklearn.signals.ssvep._evidence import line_statistics, match_stimuli, split
from tests.signals.simulation import STIMULI, cosine, eeg, mixing


def decoder(frequencies=STIMULI, sfreq=128):
    return rs.make_eeg_classifier("ssvep", sfreq, frequencies)


def test_a_matrix_holds_the_amplitude_and_phase_of_its_line(rng):
    t = np.arange(2560) / 256
    X = np.outer([3, 4], np.cos(2 * np.pi * 34 * t - 1)) + 0.05 * rng.normal(size=(5, 2, 2560))
    model = rs.SSVEPCovariances([13, 17], 256).fit(X)
    assert model.get_feature_names_out()[3] == "17Hzx2"
    amplitudes = model.patterns_.T @ model.transform(X)[0, :, :2, 2:] * 2**0.5
    assert_allclose(amplitudes[3], np.outer([3, 4], [np.cos(1), np.sin(1)]), atol=0.03)
    assert abs(np.delete(amplitudes, 3, axis=0)).max() < 0.1


def test_the_statistic_is_wilks_lambda_of_a_regression(rng):
    signals, references = rng.normal(size=(3, 50)), rng.normal(size=(2, 50))
    both = np.vstack([signals, references])
    residuals = signals - signals @ np.linalg.pinv(references) @ references
    expected = np.log(np.linalg.det(signals @ signals.T) / np.linalg.det(residuals @ residuals.T))
    assert line_statistics(*split((both @ both.T)[None, None])).item() == pytest.approx(expected)


@pytest.mark.parametrize("labelled", [False, True])
def test_many_channels_are_reduced_to_the_response(labelled):
    X, y = eeg("ssvep", 60, 24)
    model = rs.SSVEPCovariances(STIMULI, 128).fit(X, y if labelled else None)
    assert model.transform(X).shape == (60, 9, 8, 8)
    assert cosine(model.patterns_[0], mixing(24)[:, 0]) > 0.95


@pytest.mark.parametrize("n_known", [1, 3])
def test_a_new_person_is_not_judged_by_others_habits(n_known):
    people = [eeg("ssvep", 40, seconds=2, person=k, seed=k) for k in range(n_known + 1)]
    for X, y in people[1:]:
        X[y == 0] *= 1.5  # The known people fidget at rest.
    model = decoder().fit(*map(np.concatenate, zip(*people[1:], strict=True)))
    assert model.score(3 * people[0][0], people[0][1]) > 0.9


def test_a_known_persons_habits_help():
    (A, a), (B, b) = (eeg("ssvep", 80, seed=seed, strength=0) for seed in (0, 1))
    A[a == 0, :2] *= 1.3
    B[b == 0, :2] *= 1.3
    assert ((decoder().fit(A, a).predict(B) == 0) == (b == 0)).mean() > 0.9


def test_a_speller_with_two_short_trials_for_each_of_forty_keys(rng):
    rates, y, t = 8 + 0.2 * np.arange(40), np.arange(120) % 40, np.arange(128) / 128
    sources = rng.normal(size=(120, 4, 128))
    sources[:, 0] += 0.7 * np.sin(2 * np.pi * rates[y, None] * t + np.pi / 2 * y[:, None])
    X = mixing(4) @ sources
    assert decoder(rates).fit(X[:80], y[:80]).score(X[80:], y[80:]) > 0.85


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 0, 3, 1], [3, 2, 1, 0]])
def test_clear_evidence_pairs_classes_in_any_order(rng, order):
    labels, pairs = np.arange(40) % 4, np.eye(4)[order][:, :3]
    features = pairs[labels] + 0.4 * rng.normal(size=(40, 3)) + rng.normal(size=(40, 1)) / 4
    assert_allclose(match_stimuli(features, labels, np.array(STIMULI)), pairs)


def test_mains_on_a_harmonic_does_no_harm(rng):
    X, y = eeg("ssvep", 80, sfreq=256, strength=1.5)
    phases = rng.uniform(0, 7, (80, 1, 1))
    X += 30 * rng.normal(size=(6, 1)) * np.sin(2 * np.pi * 51 * np.arange(256) / 256 + phases)
    assert decoder(sfreq=256).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


@pytest.mark.parametrize(
    ("frequencies", "message"),
    [
        ([13, 13], "distinct"),
        (["13", "rest"], "rest class"),
        ([0, 13], "rest class"),
        ([70], "half of"),
    ],
)
def test_bad_frequencies(frequencies, message):
    with pytest.raises(ValueError, match=message):
        decoder(frequencies).fit(*eeg("ssvep", 8))


def test_short_trials_and_other_matrices_are_refused():
    X, y = eeg("ssvep", 8)
    with pytest.raises(ValueError, match=r"Sample 0 of X has 9 time points.*period of 13 Hz"):
        decoder().fit(X[..., :9], y)
    with pytest.raises(ValueError, match="must come from SSVEPCovariances"):
        rs.SSVEPClassifier(STIMULI).fit(rs.SignalCovariances().fit_transform(X), y)
    X[5] = 3
    with pytest.raises(ValueError, match="Sample 5 of X is flat"):
        decoder().fit(X, y)
