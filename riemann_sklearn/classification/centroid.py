"""Classification by the nearest robust centroid."""

from __future__ import annotations

import math
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from .._base.matrices import CentroidEstimator, as_counts
from .._base.online import RunningCentroids, by_group, check_forgetting, check_new_samples
from .._checks.parameters import check_loss
from .._linalg.groups import Partition
from .._linalg.samples import Batch, Samples
from ..geometry.metrics import find_metric
from ._base import Reducer
from ._calibration import ENOUGH, TemperatureMixin, fit_temperature
from ._held_out import Labelled
from ._labels import check_labels, encode_labels, index_labels

#: With more samples of a class than this, the held-out centroids would hardly get better.
_SAMPLES_A_CLASS = 200


class HuberCentroidClassifier(TemperatureMixin, CentroidEstimator):
    """Give a sample to the class whose Huber centroid is nearest.

    Each class has a centroid for each of the F matrices, and squared distances add over them.
    Probabilities are the softmax of minus the squared distances over `temperature_`.

    Parameters
    ----------
    threshold : float or "auto", default="auto"
        The papers' T, the distance beyond which a training sample counts as an outlier.
        0 gives the median, and ``inf`` the centre of mass: the minimum distance to mean (MDM)
        classifier. "auto" finds one for each class and matrix.
    loss : {"huber", "convex", "tukey"}, default="huber"
        As in :func:`riemann_sklearn.geometry.huber_centroid`.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether to show a progress bar.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    temperature : float or "auto", default="auto"
        What the scores are divided by before they become probabilities. It changes no label.
        "auto" makes the mean confidence equal the accuracy on held-out samples.
    forgetting : float, default=0
        For `partial_fit`: the share of their weight that earlier samples lose with each new
        one. The model follows a drift, with a memory of about ``1 / forgetting`` samples.

    Attributes
    ----------
    classes_ : ndarray of shape (classes,)
        The labels.
    centroids_ : ndarray of shape (classes, m, m) or (classes, F, m, m)
        The centroids.
    thresholds_ : ndarray of shape (classes,) or (classes, F)
        The thresholds that they were found with.
    temperature_ : float
        The divisor of the scores.
    n_samples_seen_ : ndarray of shape (classes,)
        Each class's weight so far, less what was forgotten. A class without any is never chosen.
    n_features_in_ : int
        The length of the second axis of X.

    See Also
    --------
    MixtureClassifier : For classes with several modes.
    riemann_sklearn.geometry.huber_centroid : One centroid.

    References
    ----------
    .. [1] I. Ilea, H. Hajri, S. Said, L. Bombrun, C. Germain and Y. Berthoumieu, "An M-estimator
       for robust centroid estimation on the manifold of covariance matrices: performance analysis
       and application to image classification", EUSIPCO, 2016.
    .. [2] A. Barachant, S. Bonnet, M. Congedo and C. Jutten, "Multiclass brain-computer interface
       classification by Riemannian geometry", IEEE Transactions on Biomedical Engineering 59, 2012.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import HuberCentroidClassifier
    >>> X = np.array([1, 1.1, 1.2, 1e6, 5, 5.5, 6])[:, None, None] * np.eye(2)
    >>> HuberCentroidClassifier().fit(X, [0, 0, 0, 0, 1, 1, 1]).predict([1.5 * np.eye(2)])
    array([0])
    """

    _centroids_name = "centroids_"
    centroids_: np.ndarray
    thresholds_: np.ndarray
    n_samples_seen_: np.ndarray
    #: The held-out squared distances, labels and weights for the temperature, while still few.
    _evidence: tuple[np.ndarray, np.ndarray, np.ndarray] | None

    __metadata_request__fit: ClassVar = {"groups": True}

    def __init__(
        self,
        threshold: float | str = "auto",
        loss: str = "huber",
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
        metric: str = "riemann",
        temperature: float | str = "auto",
        forgetting: float = 0.0,
    ) -> None:
        self.threshold = threshold
        self.loss = loss
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.metric = metric
        self.temperature = temperature
        self.forgetting = forgetting

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Find each class's centroids.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : array-like of shape (n,)
            Labels.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.
        groups : array-like of shape (n,), optional
            Samples of one group are held out together, to set the temperature. By default, runs of
            neighbouring rows are.

        Returns
        -------
        self
            The fitted classifier.
        """
        check_loss(self.threshold, self.loss)
        check_forgetting(self.forgetting)
        self._check_temperature()
        samples, weights, shape = self._check_training_set(X, sample_weight)
        classes, labels = encode_labels(y, weights)
        metric, partition = (
            find_metric(self.metric, samples.matrices),
            Partition.of(labels, weights),
        )
        loss, label = (self.threshold, self.loss), self._progress_label()
        found = metric.centroids(samples, partition, *loss, n_jobs=self.n_jobs, label=label)
        state = RunningCentroids.of(found, partition.totals)
        state.store(self, "centroids_", shape)
        self.classes_ = classes
        self._calibrate(samples, labels, weights, groups)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Move the centroids towards more samples, in constant memory.

        A class's first 16 samples are kept and fitted exactly. The temperature goes on
        learning from each sample, before its centroid does, until it has seen 256.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : array-like of shape (n,)
            Labels.
        classes : array-like of shape (classes,), optional
            All labels that will ever come. The first call needs it, unless `fit` came before.
        sample_weight : array-like of shape (n,), optional
            Non-negative weights.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_loss(self.threshold, self.loss)
        if self.__sklearn_is_fitted__():
            matrices, metric, centres = self._centroids()
            batch, weights, shape = check_new_samples(self, X, sample_weight, matrices[0])
            known, state = self.classes_, RunningCentroids.copy_of(self, matrices)
            if classes is not None and not np.array_equal(np.unique(classes), known):
                raise ValueError(f"classes={classes!r} is not the same as before: {known!r}.")
        elif classes is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        else:
            self._check_temperature()
            batch, weights, shape = check_new_samples(self, X, sample_weight, None)
            known, metric = np.unique(classes), find_metric(self.metric, batch.matrices)
            state = RunningCentroids.empty(len(known), batch)
            centres = metric.points(Batch(state.matrices))
        labels, is_young = index_labels(check_labels(y, len(batch)), known), False
        for k, part, shares in by_group(labels, batch, weights):
            is_young |= state.is_warming_up(k)
            state.add(self, metric, k, part, shares, centres[k : k + 1])
        state.store(self, "centroids_", shape)
        self.classes_ = known
        if is_young:
            owners = np.concatenate([np.full(len(w), k) for k, (_, w) in state.held.items()])
            if len(owners) > len(labels) or np.setdiff1d(owners, labels).size:
                held, weights = (
                    np.concatenate(part) for part in zip(*state.held.values(), strict=True)
                )
                batch, labels = Batch(held), owners
            self._calibrate(batch, labels, weights)
        elif self.temperature != "auto":
            self._calibrate(batch, labels, weights)
        elif self._evidence is not None:
            squares = metric.summed_squares(metric.points(batch), centres)
            new = squares, labels, as_counts(weights)
            squares, labels, counts = (
                np.concatenate(pair, axis=-1) for pair in zip(self._evidence, new, strict=True)
            )
            self._learn_temperature(squares, labels, counts)
        return self

    def _calibrate(
        self,
        samples: Samples,
        labels: np.ndarray,
        weights: np.ndarray,
        groups: ArrayLike | None = None,
    ) -> None:
        if self.temperature != "auto":
            self._check_temperature()
            self.temperature_, self._evidence = float(self.temperature), None
            return
        data = Labelled.of(samples, labels, weights, groups, _SAMPLES_A_CLASS * len(self.classes_))
        rows, shares = data.tested, self.n_samples_seen_ / self.n_samples_seen_.sum()
        squares, counts = self._held_out_squares(data), data.costs(shares)[rows]
        self._learn_temperature(squares, data.labels[rows], counts, is_all=len(labels) < ENOUGH)

    def _held_out_squares(self, data: Labelled) -> np.ndarray:
        """Return the squared distances (classes, n) of the rows `data.tested`.

        A centroid moves little without a fold, so that move is found in one tangent space.
        """
        _, metric, centres = self._centroids()
        points, tested = metric.kept_points(data.batch), data.tested
        if not len(tested):
            return np.empty((len(centres), 0))
        vectors = metric.log(np.concatenate([centres, points]), centres[:1])
        means, vectors = np.split(vectors.reshape(len(vectors), -1), [len(centres)])
        residuals = vectors - means[data.labels]
        # Huber's weights, with the median distance for T unless that is larger.
        distances = np.sqrt(np.einsum("np,np->n", residuals, residuals))
        thresholds = np.linalg.norm(np.reshape(self.thresholds_, (len(centres), -1)), axis=1)
        reaches = np.maximum(thresholds[data.labels], np.median(distances)).clip(1e-300)
        weights = data.counts / np.maximum(distances / reaches, 1)

        shape = len(centres), data.folds.max() + 2  # The last column is for fold -1.
        cells = np.ravel_multi_index((data.labels, data.folds), shape, mode="wrap")
        members = csc_array(
            (weights, cells, np.arange(len(cells) + 1)), (math.prod(shape), len(cells))
        )
        sums = (members @ residuals).reshape(*shape, -1)
        totals = np.bincount(cells, weights, math.prod(shape)).reshape(*shape, 1)
        all_sums, all_totals = sums.sum(axis=1, keepdims=True), totals.sum(axis=1, keepdims=True)
        moves = (all_sums - sums) / (all_totals - totals).clip(1e-300)
        moves -= all_sums / all_totals.clip(1e-300)
        # |x - m - move|² is |x - m|² plus this.
        constants = np.einsum("kfp,kfp->kf", moves, moves + 2 * means[:, None])
        squares = metric.summed_squares(points[tested], centres) + constants[:, data.folds[tested]]
        for fold in range(shape[1] - 1):
            is_out = data.folds[tested] == fold
            squares[:, is_out] -= 2 * moves[:, fold] @ vectors[tested[is_out]].T
        return squares

    def _learn_temperature(
        self, squares: np.ndarray, labels: np.ndarray, counts: np.ndarray, is_all: bool = True
    ) -> None:
        squares[self.n_samples_seen_ == 0] = np.inf
        self.temperature_ = fit_temperature(-squares, labels, counts)
        self._evidence = (squares, labels, counts) if is_all and len(labels) < ENOUGH else None

    def _map_squares(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        self._check_fitted()
        if len(self.centroids_) != len(self.classes_):
            raise ValueError(
                f"centroids_ must hold one centroid for each of {len(self.classes_)} classes_."
            )
        if (seen := self.n_samples_seen_).all():
            return super()._map_squares(X, reduce)
        return super()._map_squares(
            X, lambda squares: reduce(np.where(seen[:, None], squares, np.inf))
        )

    def _map_scores(self, X: ArrayLike, reduce: Reducer) -> np.ndarray:
        return self._map_squares(X, lambda squares: reduce(-squares))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Name the columns of `transform`.

        Parameters
        ----------
        input_features : array-like, optional
            Ignored.

        Returns
        -------
        ndarray of shape (classes,)
            A name for each class.
        """
        self._check_fitted()
        return np.array([f"distance_to_{label}" for label in self.classes_], dtype=object)
