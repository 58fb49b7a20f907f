"""What a release pickled must load, and answer the same, in every later one.

Record a new file with ``python -m tests.pickles.test_formats NAME``, on the oldest supported setup.
"""

import pickle
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import InconsistentVersionWarning
from sklearn.pipeline import make_pipeline

import riemann_sklearn as rs
from benchmarks.simulated import farmland
from riemann_sklearn.textures.pipeline import TexturePipeline
from tests.oracles import classes
from tests.signals.simulation import STIMULI, eeg

FOLDER = Path(__file__).parent
SINGLE_PRECISION = rs.SceneClassifier, rs.SceneFeatures, rs.DefectDetector, TexturePipeline


def estimators(rng):
    """Return (model, training data, new data, method) for what release 0.1.0 has."""
    X, y = classes(rng, 10, (2, 2, 2), hermitian=True)
    images, trials = rng.random((30, 16, 16)), rng.normal(size=(40, 5, 60)) + 3
    trials -= trials.mean(axis=1, keepdims=True)
    damaged = trials[30:] * [[1], [0], [1], [1], [1]]
    signal_steps = rs.SignalCovariances(), rs.Regularizer(), rs.TangentSpace()
    models = [
        (rs.HuberCentroidClassifier(), X, X[:2], "predict_log_proba"),
        (rs.MixtureClassifier(random_state=0), X, X[:2], "predict_log_proba"),
        (rs.RiemannianGaussianMixture("bic", random_state=0), X, X[:2], "score_samples"),
        (rs.WishartMixture(2, random_state=0), X, X[:2], "score_samples"),
        (rs.RiemannianKMeans(2, random_state=0), X, X[:2], "transform"),
        (rs.FisherVectors(random_state=0), X, X[:2], "transform"),
        (
            rs.SubbandCovariances("gabor", 1, "structure", normalize=True),
            images,
            images[:2],
            "transform",
        ),
        (make_pipeline(*signal_steps), trials[:30], damaged, "transform"),
        (
            make_pipeline(rs.SignalCovariances("huber"), rs.Regularizer(0.1)),
            trials[:30],
            damaged,
            "transform",
        ),
        (
            make_pipeline(rs.SubbandCovariances("cwt", 1), rs.TangentSpace("auto")),
            images,
            images[:2],
            "transform",
        ),
    ]
    return [(model.fit(data, y), new, method) for model, data, new, method in models]


def new_in_format_2(rng):
    X, y = classes(rng, 10, (2, 2, 2), hermitian=True)
    models = [
        (rs.OutlierDetector().partial_fit(X), "decision_function"),
        (rs.PairwiseDistances("logdet", "rbf").fit(X), "transform"),
        (rs.Recenter(rescale=True, rotate=True).fit(X, y, np.arange(30) // 15), "transform"),
        (
            rs.HuberCentroidClassifier(metric="wasserstein").partial_fit(X, y, [0, 1, 2]),
            "predict_proba",
        ),
    ]
    entries = [(model, X[:2], method) for model, method in models]
    entries.append((rs.SpatialFilter(1).fit(X, y), X[:2], "transform"))
    for paradigm in "imagery", "erp", "ssvep":
        trials, y = eeg(paradigm, 12, 3)
        model = rs.make_eeg_classifier(paradigm, 128, STIMULI if paradigm == "ssvep" else None)
        entries.append((model.fit(trials, y), trials[:1], "predict_proba"))
        if paradigm == "erp":
            entries.append((rs.ERPCovariances(1).fit(trials, y), trials[:1], "transform"))
    images = rng.random((3, 24, 24)).cumsum(axis=1) / 24
    model = rs.make_texture_classifier().set_params(subbandcovariances__n_scales=1, n_rounds=1)
    entries.append((model.fit(images[:2], [0, 1]), images[2:], "score_samples"))
    scene, labels = farmland(32, (8, 16), n_classes=2)
    model = rs.SceneClassifier(max_samples=510, random_state=0).fit(scene, labels)
    return [*entries, (model, scene[:12, :12], "predict_proba")]


def new_in_format_3(rng):
    X, y = classes(rng, 10, (4, 4))
    recipe = make_pipeline(rs.TangentSpace(excess_level="split"), rs.CalibratedRidgeClassifier())
    pool = rs.TransferClassifier(recipe).fit(X, y, np.arange(30) % 2)
    trials, labels = eeg("erp", 16, 3)
    evoked = rs.TransferClassifier(rs.make_eeg_classifier("erp", 128)).fit(trials, labels)
    images = rng.random((6, 48, 48))
    return [
        (rs.ChannelImputer().fit(X), X[:2] * np.outer(*[[1, 1, 1, 50]] * 2), "transform"),
        (pool, X[:2], "predict_proba"),
        (pool.adapt(X[::2], y[::2]).partial_fit(X[:1]), X[:2], "predict_proba"),
        (evoked.adapt(trials[:9], labels[:9]), trials[:1], "predict_proba"),
        (rs.DefectDetector().fit(images[:5]), images[5:], "score_samples"),
    ]


def new_in_format_4(rng):
    X, y = classes(rng, 12, (2, 2, 2), hermitian=True)
    X *= np.exp(rng.normal(size=(36, 1, 1, 1)) / 3)
    wrapped, vectors = rs.WrappedGaussianMixture("bic", random_state=0), rng.normal(size=(30, 4))
    trials, _ = eeg("ssvep", 12, 3)
    scene, _ = farmland(32, (8, 16), n_classes=2)
    images, region = rng.random((6, 48, 48)), np.tri(48, dtype=bool)
    return [
        (rs.make_matrix_classifier().fit(X, y), X[:2], "predict_proba"),
        (rs.MixtureClassifier(random_state=0).fit(X, y), X[:2], "predict_log_proba"),
        (rs.MixtureClassifier(wrapped).fit(X, y), X[:2], "predict_log_proba"),
        (wrapped.fit(X), X[:2], "score_samples"),
        (rs.NearestGallery().fit(vectors[2:]), vectors[:2], "score_samples"),
        (rs.make_eeg_classifier("ssvep", 128, [13, 17]).fit(trials), trials[:1], "predict_proba"),
        (rs.SceneFeatures().fit(scene), scene[:12, :12], "transform"),
        (rs.DefectDetector(region=region).fit(images[:5]), images[5:], "score_samples"),
    ]


def record(name):
    rng = np.random.default_rng(0)
    kinds = estimators, new_in_format_2, new_in_format_3, new_in_format_4
    fitted = [entry for kind in kinds[: int(name.split("-")[1])] for entry in kind(rng)]
    entries = [
        (model, data, method, getattr(model, method)(data)) for model, data, method in fitted
    ]
    with open(FOLDER / f"{name}.pickle", "xb") as file:
        pickle.dump(entries, file, protocol=4)


def load(name):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", InconsistentVersionWarning)
        warnings.filterwarnings("ignore", "numpy.core", DeprecationWarning)
        return pickle.loads((FOLDER / f"{name}.pickle").read_bytes())


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.pickle")))
def test_old_pickles_answer_the_same(name):
    for model, data, method, expected in load(name):
        for each in (model, pickle.loads(pickle.dumps(model))):
            is_single = isinstance(each, SINGLE_PRECISION)
            tolerance = 1e-3 if is_single else 1e-7  # Those work partly in single precision.
            assert_allclose(getattr(each, method)(data), expected, rtol=1e-6, atol=tolerance)
        assert repr(model)  # An estimator's repr reads every parameter.


def test_migrated_models_are_whole():
    entries = load("format-1-pipelines")
    (classifier, X, *_), (mixture, *_), (pipeline, trials, *_) = entries[0], entries[2], entries[7]
    assert mixture.n_components_ == len(mixture.weights_)
    assert (pipeline[1].rank_, len(pipeline.get_feature_names_out())) == (4, 10)
    matrices = pipeline[0].transform(trials - trials.mean(axis=1, keepdims=True))
    assert_allclose(
        pipeline[1:3].inverse_transform(pipeline[1:3].transform(matrices)), matrices, atol=1e-9
    )
    with pytest.raises(ValueError, match="Fit it again"):
        classifier.partial_fit(X, [0, 1])
    assert classifier.fit(X, [0, 1]).partial_fit(X, [0, 1]).score(X, [0, 1]) == 1


def test_a_levelled_tangent_space_keeps_its_bound_even_if_unfitted():
    stored = b"\x80\x02criemann_sklearn.signals.levelling\nLevelledTangentSpace\n)\x81."
    assert pickle.loads(stored).get_params() == rs.TangentSpace(excess_level="drop").get_params()


def test_a_later_format_is_refused():
    with pytest.raises(ValueError, match="later release"):
        rs.TangentSpace().__setstate__({"_format": 99})


if __name__ == "__main__":
    record(sys.argv[1])
