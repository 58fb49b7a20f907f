"""Time whole jobs on one thread and, if asked, beside another checkout of the project.

Each checkout runs in a process of its own. They take turns, and a figure is the least CPU time.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from scipy.signal import lfilter
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

import riemann_sklearn as rs

from . import inputs
from .timing import print_table

ROOT = Path(__file__).parents[1]
#: The package comes from the working directory, and the jobs from this checkout.
WORKER = (
    "import sys, riemann_sklearn; sys.path.insert(0, sys.argv[1]);"
    "from benchmarks.jobs import serve; serve(*sys.argv[2:])"
)
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")


def radar_mixtures(data):
    """Like each job, return the work to time, and a function that scores its result."""
    scene, labels = inputs.radar_scene(data / "polsar-san-francisco")
    pixels = inputs.training_pixels(labels, 16_000)
    X, y = rs.Regularizer().fit_transform(scene[pixels]), labels[pixels]
    fit = partial(rs.MixtureClassifier(random_state=0).fit, X[:8000], y[:8000])
    return fit, lambda model: model.score(X[8000:], y[8000:])


def radar_map(data):
    scene, labels = inputs.radar_scene(data / "polsar-san-francisco")
    known, pixels = np.zeros_like(labels), inputs.training_pixels(labels, 500)
    known[pixels] = labels[pixels]
    model, unknown = rs.SceneClassifier(random_state=0), labels != known
    return lambda: model.fit(scene, known).predict(scene), lambda y: (y == labels)[unknown].mean()


def grid_search(data, *, folder=None, once=False):
    patches = partial(rs.datasets.load_textures, patch_size=128 if folder else 32)
    textures = patches(data / folder) if folder else patches()
    splits = rs.datasets.disjoint_splits(textures)[: 1 if folder else None]
    features, classifier = rs.SubbandCovariances("dtcwt"), rs.HuberCentroidClassifier()
    mixtures = rs.MixtureClassifier(random_state=0)
    grid = [
        {"clf__threshold": [0, 0.25, "auto", float("inf")]},
        {"clf": [mixtures], "clf__mixture__n_components": [1, 3, "bic"]},
    ]

    def search():
        X = features.fit_transform(textures.images) if once else textures.images
        model = Pipeline([("cov", "passthrough" if once else features), ("clf", classifier)])
        return GridSearchCV(model, grid, cv=splits).fit(X, textures.target)

    return search, lambda found: found.best_score_


def small_mixtures(data):
    textures = rs.datasets.load_textures(data / "vistex")
    X, y = rs.SubbandCovariances().fit_transform(textures.images.astype(float)), textures.target
    train, test = rs.datasets.disjoint_splits(textures)[0]
    fit = partial(rs.MixtureClassifier(random_state=0).fit, X[train], y[train])
    return fit, lambda model: model.score(X[test], y[test])


def wavelet_features(data, *, wavelet, dtype):
    """The score is the share of images whose matrices lie within 1e-4 of double precision's."""
    patches = rs.datasets.load_textures(data / "vistex").images[::8]
    images = (patches * (np.iinfo(dtype).max if dtype.startswith("u") else 1)).astype(dtype)
    features = rs.SubbandCovariances(wavelet)
    exact = features.fit_transform(images.astype(float))
    return (
        lambda: [features.transform(images) for _ in range(10)][-1],
        lambda X: (rs.geometry.distance(X, exact) < 1e-4).all(axis=1).mean(),
    )


def ssvep_keys(data):
    """Five blocks of a simulated speller: nine channels, and a second of each key."""
    rng, rates, y = np.random.default_rng(0), 8 + 0.2 * np.arange(40), np.tile(np.arange(40), 6)
    phases = 2 * np.pi * rates[y, None] * np.arange(250) / 250 + np.pi / 2 * y[:, None]
    sources = lfilter([1], [1, -0.8], rng.normal(size=(len(y), 9, 250)))
    sources[:, 0] += 0.7 * np.sin(phases) + 0.3 * np.sin(2 * phases)
    X, model = rng.normal(size=(9, 9)) @ sources, rs.make_eeg_classifier("ssvep", 250, rates)
    return lambda: model.fit(X[40:], y[40:]).predict(X[:40]), lambda found: (found == y[:40]).mean()


def pool(data):
    """Six simulated people, each with a mixing of their own; the last one is new."""
    rng, y, person = np.random.default_rng(0), np.arange(240) % 2, np.arange(240) // 40
    sources = rng.normal(size=(240, 128, 320))
    sources[y == 1, :4] *= 1.5
    X = (np.eye(128) + rng.normal(size=(6, 128, 128)) / 40)[person] @ sources
    model = rs.TransferClassifier(rs.make_eeg_classifier("imagery", 160))
    fit = partial(model.fit, X[:200], y[:200], groups=person[:200])
    return fit, lambda fitted: fitted.adapt(X[200:220], y[200:220]).score(X[220:], y[220:])


def matrix_change(data):
    """Two dates of four looks, of which the second has a square of eight times the power."""
    draws = rs.stats.Wishart(np.eye(3, dtype=complex), 4).rvs(2 * 700**2, random_state=0)
    (before, after), changed = draws.reshape(2, 700, 700, 3, 3), np.zeros((700, 700), bool)
    changed[100:300, 100:300] = True
    after[changed] *= 8
    return partial(rs.detect_change, before, after), lambda found: ((found > 0) == changed).mean()


def texture_recipe(data):
    textures = rs.datasets.load_textures(data / "vistex")
    X, y, (train, test) = textures.images, textures.target, rs.datasets.disjoint_splits(textures)[0]
    fit = partial(rs.make_texture_classifier().fit, X[train], y[train])
    return fit, lambda model: model.score(X[test], y[test])


def eeg_recipe(data, *, paradigm, name, sfreq):
    """Fit on the even trials, and score the odd ones: here by the AUC of the second class."""
    trials = np.load(data / "eeg" / name)
    X, y, model = trials["X"], trials["y"], rs.make_eeg_classifier(paradigm, sfreq)
    return (
        lambda: model.fit(X[::2], y[::2]).predict_proba(X[1::2]),
        lambda probabilities: roc_auc_score(y[1::2] == 1, probabilities[:, 1]),
    )


def command(data, *, cold):
    def run():
        with tempfile.TemporaryDirectory() as empty:
            variables = os.environ | ({"NUMBA_CACHE_DIR": empty} if cold else {})
            options = {"env": variables, "stderr": subprocess.DEVNULL, "text": True}
            return subprocess.check_output([sys.executable, "-m", "riemann_sklearn"], **options)

    return run, lambda table: float(re.search(r"classifier\(\) +([\d.]+)", table)[1]) / 100


JOBS = {
    "Mixtures with K by BIC, 8,000 radar pixels": radar_mixtures,
    "Fitting and mapping a radar scene of 0.9 million pixels": radar_map,
    "Grid search over T and K, bundled images": grid_search,
    "Grid search, one split of VisTex": partial(grid_search, folder="vistex"),
    "Grid search, the same with the features once": partial(
        grid_search, folder="vistex", once=True
    ),
    "Mixtures with K by BIC, 40 small classes": small_mixtures,
    **{
        f"Wavelet {wavelet}, {dtype} patches of VisTex": partial(
            wavelet_features, wavelet=wavelet, dtype=dtype
        )
        for wavelet in ("db4", "cwt", "dtcwt", "gabor")
        for dtype in ("uint8", "uint16", "float32")
    },
    "Fitting the texture recipe, 2,600 patches": texture_recipe,
    "Imagery recipe, 180 trials of 64 channels": partial(
        eeg_recipe, paradigm="imagery", name="motor-imagery-runs.npz", sfreq=160
    ),
    "P300 recipe, 768 trials of 16 channels": partial(
        eeg_recipe, paradigm="erp", name="p300.npz", sfreq=128
    ),
    "SSVEP recipe, 200 trials of 40 keys": ssvep_keys,
    "A pool of 200 trials of 128 channels": pool,
    "Change of 0.5 million 3 × 3 matrices": matrix_change,
    "`python -m riemann_sklearn`, cold cache": partial(command, cold=True),
    "`python -m riemann_sklearn`, warm cache": partial(command, cold=False),
}


def cpu_seconds():
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def serve(name, data):
    """Do the job once for each line of input, and print its seconds and its score."""
    work, score = JOBS[name](Path(data))
    for _ in sys.stdin:
        start = cpu_seconds()
        result = work()
        print(cpu_seconds() - start, 100 * score(result), flush=True)


def compare(name, data, checkouts, rounds):
    """Return the job's cells. The first round may compile, so the least time needs two."""
    arguments = [sys.executable, "-Wignore", "-c", WORKER, ROOT, name, data.resolve()]
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "env": os.environ | ONE_THREAD}
    results = np.empty((rounds, len(checkouts), 2))
    with ExitStack() as stack:
        workers = [
            stack.enter_context(subprocess.Popen(arguments, cwd=checkout, bufsize=0, **options))
            for checkout in checkouts
        ]
        for turn, side in np.ndindex(results.shape[:2]):
            workers[side].stdin.write(b"\n")
            if not (answer := workers[side].stdout.readline()):
                raise SystemExit(f"{name} failed in {checkouts[side]}.")
            results[turn, side] = answer.split()
    seconds, scores = results.min(axis=0).T
    cells = [f"{cell:.3g}" for pair in zip(seconds, scores, strict=True) for cell in pair]
    return [name, *cells, *(f"{other / seconds[0]:.2f}" for other in seconds[1:])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds eeg, polsar-san-francisco and vistex")
    parser.add_argument("--against", type=Path, help="the root of another checkout")
    parser.add_argument("--only", default="", help="jobs whose name matches this pattern")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    checkouts, header = [ROOT], ["Job", "CPU seconds", "Score"]
    if options.against:
        if not (options.against / "riemann_sklearn").is_dir():
            parser.error(f"{options.against} holds no riemann_sklearn folder.")
        checkouts.append(options.against)
        header += ["The other's seconds", "Its score", "Speed-up"]
    names = [name for name in JOBS if re.search(options.only, name)]
    rows = (compare(name, options.data, checkouts, options.rounds) for name in names)
    print_table("Whole jobs", header, rows)


if __name__ == "__main__":
    main()
