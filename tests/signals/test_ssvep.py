import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import multivariate_normal
from sklearn.metrics import recall_score
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from riemann_sklearn.signals.ssvep._lines import Responses
from riemann_sklearn.signals.ssvep._power import PowerEvidence
from riemann_sklearn.signals.ssvep._stimuli import class_rates
from riemann_sklearn.signals.ssvep._waveforms import is_phase_locked
from tests.signals.simulation import STIMULI, cosine, eeg, mixing


def decoder(frequencies=STIMULI, sfreq=128):
    return rs.make_eeg_classifier("ssvep", sfreq, frequencies)


def test_a_matrix_holds_the_amplitude_and_phase_of_its_line(rng):
    t = np.arange(2560) / 256
    X = np.outer([3, 4], np.cos(2 * np.pi * 34 * t - 1)) + 0.05 * rng.normal(size=(5, 2, 2560))
    model = rs.SSVEPCovariances([13, 17], 256).fit(X)
    assert model.get_feature_names_out()[3] == "17Hzx2"
    matrices = model.transform(X)[0]
    assert_allclose(matrices[3, 2:, 2:], np.diag([34, 10]))  # The frequency and the duration.
    amplitudes = model.patterns_.T @ matrices[:, :2, 2:] * np.sqrt(2 / np.array([34, 10]))
    assert_allclose(amplitudes[3], np.outer([3, 4], [np.cos(1), np.sin(1)]), atol=0.03)
    assert abs(np.delete(amplitudes, 3, axis=0)).max() < 0.1


def test_the_evidence_is_a_gaussian_log_likelihood_ratio(rng):
    background, response = (np.cov(rng.normal(size=(3, 9))) for _ in range(2))
    # A clear response where it is expected leaves no doubt that it lies there.
    response = 20 * response
    amplitudes, level, share = np.linalg.cholesky(response) @ rng.normal(size=(3, 2)), 0.4, 0.5
    trial = Responses(background[None, None], amplitudes[None, None, :, None], np.array([share]))
    found = PowerEvidence(trial, background[None]).log_ratios(response[None], np.array([[level]]))
    noise = level * background / share
    with_response, without = (
        multivariate_normal(cov=cov).logpdf(amplitudes.T).sum()
        for cov in (noise + level * response, noise)
    )
    assert found.item() == pytest.approx(with_response - without)


@pytest.mark.parametrize("labelled", [False, True])
def test_many_channels_are_reduced_to_the_response(labelled):
    X, y = eeg("ssvep", 60, 24)
    model = rs.SSVEPCovariances(STIMULI, 128).fit(X, y if labelled else None)
    assert model.transform(X).shape == (60, 9, 18, 18)
    assert cosine(model.patterns_[0], mixing(24)[:, 0]) > 0.95


@pytest.mark.parametrize("n_known", [1, 3])
def test_a_new_person_is_not_judged_by_others_backgrounds(n_known):
    people = [eeg("ssvep", 40, seconds=2, person=k, seed=k) for k in range(n_known + 1)]
    for X, y in people[1:]:
        X[y == 0] *= 1.5  # The known people fidget at rest.
    model = decoder().fit(*map(np.concatenate, zip(*people[1:], strict=True)))
    assert model.score(3 * people[0][0], people[0][1]) > 0.9


def test_a_known_persons_background_tells_rest():
    (A, a), (B, b) = (eeg("ssvep", 80, seed=seed, strength=0) for seed in (0, 1))
    A[a == 0, :2] *= 1.3
    B[b == 0, :2] *= 1.3
    at_rest = decoder({1: 17, 2: 13, 3: 21}).fit(A, a).predict_proba(B)[:, 0] > 0.5
    assert np.mean(at_rest == (b == 0)) > 0.85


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
    found = class_rates(STIMULI, np.arange(4), labels, features[:, ::-1], np.array(STIMULI[::-1]))
    assert_allclose(found, pairs @ STIMULI)


def test_mains_on_a_harmonic_does_no_harm(rng):
    X, y = eeg("ssvep", 80, sfreq=256, strength=1.5)
    phases = rng.uniform(0, 7, (80, 1, 1))
    X += 30 * rng.normal(size=(6, 1)) * np.sin(2 * np.pi * 51 * np.arange(256) / 256 + phases)
    assert decoder(sfreq=256).fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.9


@pytest.mark.parametrize(
    ("frequencies", "message"),
    [
        ([13, 13], "each of the 4 sorted labels"),
        ({"1": 17, "2": 13, "3": 21}, r"no rate to the labels \[0, 1, 2, 3\]"),
        ({1: 17, 2: 13}, r"no rate to the labels \[0, 3\]"),
        ({1: 17, 2: 13, 3: -21}, "rest class"),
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


def speller(rng, n, rates, phases, seconds=1.0, strength=0.7):
    y, t = np.arange(n) % len(rates), np.arange(round(256 * seconds)) / 256
    sources = rng.normal(size=(n, 6, len(t)))
    sources[:, 0] += strength * np.sin(2 * np.pi * rates[y, None] * t + phases[y, None])
    return mixing(6) @ sources, y


@pytest.mark.parametrize(("n_blocks", "least"), [(1, 1 / 3), (2, 0.9)])
def test_keys_that_share_a_rate_are_told_by_their_phases(rng, n_blocks, least):
    rates, phases, n = np.repeat([9.0, 12, 10], 4), np.arange(12) * np.pi / 2, 12 * n_blocks
    X, y = speller(rng, n + 60, rates, phases)
    keys = np.array(list("qwertyuiopas"))
    model = decoder(dict(zip(keys, rates, strict=True)), 256).fit(X[:n], keys[y[:n]])
    assert model.score(X[n:], keys[y[n:]]) > least
    assert_array_equal(model[-1].frequencies_, rates[keys.argsort()])
    assert decoder(rates, 256).fit(X[:n], y[:n]).score(X[n:], y[n:]) > least


def test_declared_rates_are_obeyed_whatever_the_trials_show():
    X, y = eeg("ssvep", 40, strength=2)
    for frequencies in (
        {1: 13, 2: 17, 3: 21},
        {0: None, 3: 21, 1: 13, 2: 17},
        {0: 0, 1: 13, 2: 17, 3: 21},
    ):
        assert_array_equal(decoder(frequencies).fit(X, y)[-1].frequencies_, [np.nan, 13, 17, 21])
    assert_array_equal(decoder().fit(X, y)[-1].frequencies_, [np.nan, 17, 13, 21])


def test_random_phases_are_seldom_taken_for_locked_ones(rng):
    labels, pairs = np.arange(24) % 3, np.eye(3)
    found = []
    for phases in [np.zeros(24), *rng.uniform(0, 7, (200, 24))]:
        amplitudes = rng.normal(size=(24, 6, 4, 2))
        amplitudes[np.arange(24), labels, 0] += 5 * np.c_[np.cos(phases), np.sin(phases)]
        found.append(
            is_phase_locked(amplitudes.reshape(24, 2, 3, 4, 2).swapaxes(2, 3), labels, pairs)
        )
    assert found[0]
    assert np.mean(found[1:]) < 0.05


@pytest.mark.parametrize("hum", [50, 60.03])
def test_hum_on_a_harmonic_that_training_lacked(rng, hum):
    rates = np.array([12, 15, 25, 30.0])
    X, y = speller(rng, 120, rates, np.zeros(4), 2, 0.3)
    model = decoder(rates, 256).fit(X[:40], y[:40])
    angles = 2 * np.pi * hum * np.arange(512) / 256 + rng.uniform(0, 7, (80, 1, 1))
    assert model.score(X[40:] + 3 * rng.normal(size=(6, 1)) * np.sin(angles), y[40:]) > 0.9


def test_a_stimulus_at_the_rate_of_the_mains_is_kept(rng):
    X, y = speller(rng, 40, np.array([50, 60.0]), np.zeros(2))
    assert decoder([50, 60], 256).fit(X[:20], y[:20]).score(X[20:], y[20:]) == 1


@pytest.mark.parametrize(("trained", "used"), [(4, 1), (1, 4)])
def test_rest_and_flicker_are_both_found_in_windows_of_another_length(trained, used):
    X, y = eeg("ssvep", 60, seconds=trained, strength=0.7)
    Z, z = eeg("ssvep", 200, seconds=used, seed=1, strength=0.7 * used**-0.5)
    assert recall_score(z, decoder().fit(X, y).predict(Z), average=None).min() > 0.7


def test_a_strong_response_in_a_long_window_gives_positive_definite_matrices():
    model = rs.SSVEPCovariances(STIMULI, 128).fit(eeg("ssvep", 20)[0])
    assert np.linalg.eigvalsh(model.transform(eeg("ssvep", 8, seconds=9, strength=50)[0])).min() > 0


def test_two_blocks_of_a_faint_flicker_show_its_phases(rng):
    rates, phases = 9.25 + 0.5 * np.arange(12), np.pi / 2 * np.arange(12)
    (X, y), (Z, z) = (speller(rng, n, rates, phases, strength=0.3) for n in (24, 240))
    assert decoder(dict(enumerate(rates)), 256).fit(X, y).score(Z, z) > 0.7


def test_a_series_of_rates_is_read_by_its_index():
    X, y = eeg("ssvep", 8, strength=0)
    model = decoder(pd.Series({3: 21, 1: 17, 2: 13})).fit(X, y)
    assert_array_equal(model[-1].frequencies_, [np.nan, 17, 13, 21])


def test_gains_and_flat_trials_change_no_answer():
    X, y = eeg("ssvep", 40)
    model = decoder().fit(X, y)
    expected, batch = model.predict_proba(X), X * np.logspace(-6, 6, 40)[:, None, None]
    batch[5], expected[5] = 3, 0.25
    assert_allclose(model.predict_proba(batch), expected, atol=1e-8)
    assert model.score_samples(batch).argmin() == 5
    with_flat = decoder().fit(np.vstack([X, 0 * X[:2]]), [*y, 0, 1])
    assert_allclose(with_flat.predict_proba(X), model.predict_proba(X), atol=1e-4)
    assert "text/html" in model._repr_mimebundle_()


@pytest.mark.parametrize("gain", [1e-3, 30])
def test_a_dead_faint_or_loud_electrode_gives_one_answer(rng, gain):
    X, y = eeg("ssvep", 60, 5)
    X = rng.normal(size=(12, 5)) @ X + 0.5 * rng.normal(size=(60, 12, 128))
    model, dead = decoder().fit(X[:40], y[:40]), X[40:].copy()
    assert not rs.find_missing(model, sound := X[40:].copy()).any()
    dead[:, 3], X[:, 3] = 0, gain * X[:, 3]
    assert (rs.find_missing(model, X[40:]) == (np.arange(12) == 3)).all()
    assert_allclose(model.predict_proba(X[40:]), model.predict_proba(dead), atol=1e-9)
    assert np.median(model.score_samples(dead)) > np.median(model.score_samples(sound)) - 0.2


def test_class_and_sample_weights():
    X, y = eeg("ssvep", 160, strength=0.4)
    X, frequencies = decoder()[0].fit_transform(X, y), {1: 17, 2: 13, 3: 21}
    plain = rs.SSVEPClassifier(frequencies).fit(X[:80], y[:80])
    wary = rs.SSVEPClassifier(frequencies, class_weight={0: 10}).fit(X[:80], y[:80])
    assert (wary.predict(X[80:]) == 0).sum() > (plain.predict(X[80:]) == 0).sum() + 5
    given, weights = np.r_[y[:80], (y[80:] + 1) % 4], np.repeat([1, 1e-3], 80)
    weighted = rs.SSVEPClassifier(frequencies).fit(X, given, weights)
    assert weighted.score(X[80:], y[80:]) > plain.score(X[80:], y[80:]) - 0.1


def test_a_mistyped_label_is_not_taken_for_rest():
    X, y = eeg("ssvep", 24)
    model = rs.make_eeg_classifier("ssvep", 128, {0: 17, 1: 13, 2: 21})
    with pytest.raises(ValueError, match=r"no rate to the labels \[3\]"):
        model.fit(X[y > 0], y[y > 0])


FORTY = 8 + 0.2 * np.arange(40), np.pi / 2 * np.arange(40)
KEYS = dict(enumerate(FORTY[0].tolist()))


def test_flicker_is_decoded_without_labels(rng):
    (X, y), (Z, z) = speller(rng, 40, *FORTY), speller(rng, 200, *FORTY)
    untrained = decoder(KEYS, 256).fit(X)
    accuracy = untrained.score(Z, z)
    assert accuracy > max(0.7, decoder(KEYS, 256).fit(X, y).score(Z, z) - 0.05)
    assert accuracy - 0.3 < untrained.predict_proba(Z).max(axis=1).mean() < accuracy + 0.05
    assert_array_equal(decoder(FORTY[0], 256).fit(X).predict(Z), untrained.predict(Z))


def test_rest_is_found_without_labels_if_it_is_named():
    X, y = eeg("ssvep", 80, seconds=2)
    assert decoder({0: None, 1: 17, 2: 13, 3: 21}).fit(X[:40]).score(X[40:], y[40:]) > 0.85


def test_keys_that_share_a_rate_need_labels_and_phases():
    (X, y), rates = eeg("ssvep", 8), {1: 13, 2: 13, 3: 21}
    with pytest.raises(ValueError, match="need a labelled trial"):
        decoder(rates).fit(X)
    with pytest.raises(ValueError, match="phase_locked cannot be False"):
        rs.make_eeg_classifier("ssvep", 128, rates, phase_locked=False).fit(X, y)


def test_keys_without_a_trial_are_predicted(rng):
    (X, y), (Z, z) = speller(rng, 120, *FORTY, strength=1), speller(rng, 200, *FORTY, strength=1)
    model = decoder(KEYS, 256).fit(X[y < 12], y[y < 12])
    assert_array_equal(model.classes_, np.arange(40))
    for rows in z < 12, z >= 12:
        assert model.score(Z[rows], z[rows]) > decoder(KEYS, 256).fit(X).score(Z, z) - 0.1


@pytest.mark.parametrize("n", [2, 10, 40, 50, 80])
def test_labels_never_do_harm_if_the_phases_are_random(rng, n):
    def trials(count):
        keys = rng.permutation(count) % 40
        return speller(rng, count, FORTY[0][keys], rng.uniform(0, 7, count))[0], keys

    (X, y), (Z, z) = trials(n), trials(200)
    assert decoder(KEYS, 256).fit(X, y).score(Z, z) > decoder(KEYS, 256).fit(X).score(Z, z) - 0.05


def test_one_block_shows_the_phases_if_they_are_said_to_be_fixed(rng):
    (X, y), (Z, z) = speller(rng, 40, *FORTY, 0.5), speller(rng, 200, *FORTY, 0.5)
    locked = rs.make_eeg_classifier("ssvep", 256, KEYS, phase_locked=True).fit(X, y)
    assert locked.score(Z, z) > decoder(KEYS, 256).fit(X, y).score(Z, z) + 0.2


@pytest.mark.parametrize("length", [64, 100, 160])
def test_early_windows_are_familiar_and_their_probabilities_honest(rng, length):
    model = decoder(KEYS, 256).fit(*speller(rng, 200, *FORTY))
    Z, z = speller(rng, 400, *FORTY, length / 256)
    assert np.mean(model.score_samples(Z) < 0) < 0.02
    assert model.predict_proba(Z).max(axis=1).mean() == pytest.approx(model.score(Z, z), abs=0.15)


def test_the_steps_cannot_disagree_on_the_rates():
    X, y = eeg("ssvep", 24)

    def fitted(rates):
        first = rs.SSVEPCovariances({1: 17, 2: 13, 3: 21}, 128)
        return make_pipeline(first, rs.SSVEPClassifier(rates)).fit(X, y)

    one, other = fitted({1: 17, 2: 13, 3: 21}), fitted({3: 21, 2: 13, 1: 17})
    assert_allclose(one.predict_proba(X), other.predict_proba(X))
    with pytest.raises(ValueError, match="the same frequencies"):
        fitted({1: 17, 2: 13, 3: 20})
    with pytest.raises(ValueError, match="the same frequencies"):
        one[-1].predict(rs.SSVEPCovariances([13, 17, 21], 128).fit_transform(X))
