"""Segmenting images, beside scikit-image's trainable segmentation."""

import argparse

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import riemann_sklearn as rs

from . import simulated
from .timing import best_times, print_table, timed


class Forest:
    """The features and the forest of scikit-image's example, on at most 12,000 pixels as ours."""

    def fit(self, images, labels):
        pairs = zip(images, labels, strict=True)
        X = np.vstack([self._features(image)[known.ravel() > 0] for image, known in pairs])
        y = np.hstack([known[known > 0] for known in labels])
        rows = np.random.default_rng(0).permutation(len(y))[:12_000]
        self.forest = RandomForestClassifier(50, max_depth=10, random_state=0).fit(X[rows], y[rows])
        return self

    def _features(self, image):
        features = multiscale_basic_features(image, sigma_min=1, sigma_max=16)
        return features.reshape(image.size, -1)

    def predict(self, image):
        return self.forest.predict(self._features(image)).reshape(image.shape)


def mosaic(images, seed):
    """Train on the left halves of six images, and test on a Voronoi mosaic of the right ones."""
    rng = np.random.default_rng(seed)
    chosen = [images[i] for i in rng.choice(len(images), 6, replace=False)]
    height, half = len(chosen[0]), chosen[0].shape[1] // 2
    seeds = (np.indices((3, 2)).reshape(2, -1).T + rng.uniform(0.25, 0.75, (6, 2))) * (
        height / 3,
        half / 2,
    )
    rows, columns = np.indices((height, half))
    truth = np.argmin([np.hypot(rows - y, columns - x) for y, x in seeds], axis=0)
    labels = [np.full((height, half), k + 1) for k in range(6)]
    test = np.choose(truth, [image[:, half:] for image in chosen])
    return [image[:, :half] for image in chosen], labels, test, truth + 1


def patches(images, seed):
    """Patches of 32 to 64 pixels of six textures, with 100 labels a class in another such image."""
    halves = mosaic(images, seed)[0]
    first, second = (
        simulated.farmland(256, (32, 64), n_classes=6, seed=2 * seed + i)[1] for i in (0, 1)
    )
    train = np.choose(first - 1, [half[:256, :256] for half in halves])
    test = np.choose(second - 1, [half[-256:, :256] for half in halves])
    return [train], [simulated.draw_labels(first, 100)], test, second


def discs(images, seed):
    """Bright discs of 8 to 20 pixels in noise, like nuclei, with 100 labels a class."""
    rng, (rows, columns), pairs = np.random.default_rng(seed), np.indices((256, 256)), []
    for _ in range(2):
        circles = rng.uniform((0, 0, 4), (256, 256, 10), (50, 3))
        inside = np.any([np.hypot(rows - y, columns - x) < r for y, x, r in circles], axis=0)
        image = ndimage.gaussian_filter(1.0 * inside, 1) + 0.25 * rng.normal(size=inside.shape)
        pairs.append((image.astype(np.float32), 1 + inside))
    return [pairs[0][0]], [simulated.draw_labels(pairs[0][1], 100)], *pairs[1]


def rows(images, count):
    for name, make in {"Mosaics": mosaic, "Small patches": patches, "Discs": discs}.items():
        runs = []
        for seed in range(count):
            train, labels, test, truth = make(images, seed)
            models = rs.SceneClassifier(random_state=0, verbose=False), Forest()
            fits = [timed(lambda m=m, data=(train, labels): m.fit(*data))[1] for m in models]
            maps = best_times(*(lambda m=m, x=test: m.predict(x) for m in models))
            pairs = [(truth.ravel(), np.ravel(m.predict(test))) for m in models]
            scores = [
                [100 * f(*p) for p in pairs] for f in (accuracy_score, balanced_accuracy_score)
            ]
            runs.append(np.transpose([*scores, fits, maps]))
        means, medians = np.mean(runs, axis=0), np.median(runs, axis=0)
        for method, mean, median in zip(
            ["`SceneClassifier`", "scikit-image"], means, medians, strict=True
        ):
            yield [
                name,
                method,
                f"{mean[0]:.1f}",
                f"{mean[1]:.1f}",
                f"{median[2]:.2f}",
                f"{median[3]:.3f}",
            ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="one image of 512 x 512 pixels a class, such as VisTex-40")
    parser.add_argument("--count", type=int, default=30, help="images of each kind (default: 30)")
    options = parser.parse_args()
    images = rs.datasets.load_textures(options.folder, None).images
    header = ["Images", "Method", "Accuracy, %", "Class average, %", "Fit, s", "Map, s"]
    print_table("Segmentation", header, rows(images, options.count))


if __name__ == "__main__":
    main()
