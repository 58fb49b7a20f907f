"""Transfer between sessions, people or scenes."""

from __future__ import annotations

import warnings
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import get_config

from .._base.estimator import MatrixOutputMixin
from .._base.matrices import MatrixEstimator
from .._base.names import input_names, note_names
from .._base.online import RunningCentroids, by_group, check_forgetting, check_new_samples
from .._checks.arrays import as_lazy_samples, check_sample_shape
from .._checks.errors import Namer
from .._checks.groups import encode_groups
from .._checks.matrices import check_batch, check_chunk, check_training_samples, map_unchecked
from .._checks.parameters import check_choice, check_loss, check_number
from .._linalg.factors import symmetric_roots
from .._linalg.groups import Partition
from .._linalg.matrices import congruence, follow_median
from .._linalg.samples import Batch, Samples
from ..geometry import mean
from ..geometry.metrics import Metric, find_metric
from ._rotations import find_rotations


class Recenter(MatrixOutputMixin, MatrixEstimator, auto_wrap_output_keys=None):
    """Move each group's centroid to the identity, so that a model carries over between groups.

    A group is a session, a person or a scene, and is named by ``groups=``. With scikit-learn's
    metadata routing enabled, pipelines pass that on, and so does cross-validation with the
    default scorer. Other scorers cannot, and need `batch_is_group`.

    `transform` moves a group that was fitted by its stored centroid. It centres a new group on
    that group's own samples in X, which is the only way that one sample's result depends on
    others. Samples without a group, and groups that are too small, are moved by `reference_`.

    Parameters
    ----------
    threshold : float or "auto", default="auto"
        The Huber threshold of the centroids; ``inf`` gives means.
    loss : {"huber", "convex", "tukey"}, default="huber"
        As in :func:`riemann_sklearn.geometry.huber_centroid`.
    rescale : bool, default=False
        Whether to also stretch each group to the fitted groups' average dispersion.
    rotate : bool, default=False
        Whether `fit` also rotates each group so that its class means meet those of the group
        with the most labels. A group without labels is not rotated.
    batch_is_group : bool, default=False
        Whether `transform` takes samples that come without `groups` as one new group.
    min_samples : int, default=5
        The fewest samples that a group is centred on, at least 2. Centred on itself, a lone
        sample would lose all that it says.
    forgetting : float, default=0
        For `partial_fit`: the share of their weight that earlier samples lose with each new
        one. The model follows a drift, with a memory of about ``1 / forgetting`` samples.
    tol : float, default=1e-9
        The length of step at which a group's centroid counts as found in `fit` and `transform`.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether to show a progress bar.

    Attributes
    ----------
    groups_ : ndarray of shape (groups,)
        The groups' names, in the order of the next four. Samples without a group form group None.
    centroids_ : ndarray of shape (groups, m, m) or (groups, F, m, m)
        Their centroids.
    thresholds_ : ndarray of shape (groups,) or (groups, F)
        The thresholds that those were found with.
    dispersions_ : ndarray of shape (groups,) or (groups, F), or None
        With `rescale`, the median distances to the centroids.
    rotations_ : ndarray of shape (groups, m, m) or (groups, F, m, m), or None
        With `rotate`, the unitary matrices.
    n_samples_seen_ : ndarray of shape (groups,)
        Each group's weight so far, less what was forgotten.
    reference_ : ndarray of shape (m, m) or (F, m, m)
        The mean of the centroids.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of shape (F,) or (F, 1 + m)
        The names that X carried, as it does in a pipeline that is set to output data frames.

    See Also
    --------
    TangentSpace : The usual next step.
    riemann_sklearn.geometry.transport : Moves tangent matrices between centres.

    References
    ----------
    .. [1] P. Zanini, M. Congedo, C. Jutten, S. Said and Y. Berthoumieu, "Transfer learning: a
       Riemannian geometry framework with applications to brain-computer interfaces", IEEE
       Transactions on Biomedical Engineering 65, 2018.
    .. [2] P. Rodrigues, C. Jutten and M. Congedo, "Riemannian Procrustes analysis: transfer
       learning for brain-computer interfaces", IEEE Transactions on Biomedical Engineering 66,
       2019.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import Recenter
    >>> day = np.array([0.5, 1, 1, 1, 2])[:, None, None] * np.eye(2)
    >>> moved = Recenter().fit_transform(np.vstack([day, 9 * day]), groups=[1] * 5 + [2] * 5)
    >>> moved[:, 0, 0].round(6)
    array([0.5, 1. , 1. , 1. , 2. , 0.5, 1. , 1. , 1. , 2. ])
    """

    __metadata_request__fit: ClassVar = {"groups": True}
    __metadata_request__partial_fit: ClassVar = {"groups": True}
    __metadata_request__transform: ClassVar = {"groups": True}
    __metadata_request__inverse_transform: ClassVar = {"groups": True}

    centroids_: np.ndarray
    thresholds_: np.ndarray
    n_samples_seen_: np.ndarray

    def __init__(
        self,
        threshold: float | str = "auto",
        loss: str = "huber",
        *,
        rescale: bool = False,
        rotate: bool = False,
        batch_is_group: bool = False,
        min_samples: int = 5,
        forgetting: float = 0.0,
        tol: float = 1e-9,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.threshold = threshold
        self.loss = loss
        self.rescale = rescale
        self.rotate = rotate
        self.batch_is_group = batch_is_group
        self.min_samples = min_samples
        self.forgetting = forgetting
        self.tol = tol
        self.n_jobs = n_jobs
        self.verbose = verbose

    def _check_parameters(self) -> None:
        check_loss(self.threshold, self.loss)
        check_choice("rescale", self.rescale, (False, True))
        check_choice("rotate", self.rotate, (False, True))
        check_choice("batch_is_group", self.batch_is_group, (False, True))
        check_number("min_samples", self.min_samples, 2, integer=True)
        check_forgetting(self.forgetting)
        check_number("tol", self.tol, 0)

    def fit(
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Find each group's centroid.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : array-like of shape (n,), optional
            Labels, which only `rotate` needs. A masked array marks the samples without one.
        groups : array-like of shape (n,), optional
            Each sample's group. By default, all are in one.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        samples, weights, shape = self._check_training_set(X, None)
        names, labels = encode_groups(groups, len(samples))
        metric, partition = find_metric("riemann", samples.matrices), Partition.of(labels, weights)
        found, dispersions = self._centre(metric, samples, partition)
        rotations = None
        if self.rotate:
            whiteners = symmetric_roots(Batch(found.matrices).factors)[1]
            rotations = find_rotations(metric, samples, labels, y, whiteners, self.n_jobs)
        state = RunningCentroids.of(found, partition.totals)
        self._store(state, names, dispersions, rotations, shape)
        note_names(self, X)
        return self

    def _centre(
        self, metric: Metric, samples: Samples, partition: Partition
    ) -> tuple[Any, np.ndarray | None]:
        """Return the groups' centroids and, with `rescale`, their dispersions."""
        found = metric.centroids(
            samples, partition, self.threshold, self.loss, tol=self.tol, n_jobs=self.n_jobs
        )
        if not self.rescale:
            return found, None
        return found, metric.median_distances(
            samples, partition, Batch(found.matrices).factors, self.n_jobs
        )

    def _store(
        self,
        state: RunningCentroids,
        names: list[Any],
        dispersions: np.ndarray | None,
        rotations: np.ndarray | None,
        shape: tuple[int, ...],
    ) -> None:
        state.store(self, "centroids_", shape)
        self.groups_ = np.fromiter(names, object, len(names))
        self.dispersions_ = None if dispersions is None else dispersions.reshape(-1, *shape[:-2])
        self.rotations_ = None if rotations is None else rotations.reshape(-1, *shape)

    def partial_fit(self, X: ArrayLike, y: None = None, groups: ArrayLike | None = None) -> Self:
        """Move the centroids towards more samples, in constant memory. New groups may appear.

        A new group's first 16 samples are kept and fitted exactly. Rotations do not change.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices.
        y : None
            Ignored.
        groups : array-like of shape (n,), optional
            Each sample's group.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._check_parameters()
        matrices = (
            self._derived("centroids_", _factors)[0] if self.__sklearn_is_fitted__() else None
        )
        batch, weights, shape = check_new_samples(
            self, X, None, None if matrices is None else matrices[0]
        )
        new_names, labels = encode_groups(groups, len(batch))
        metric = find_metric("riemann", batch.factors)
        if matrices is None:
            if self.rotate:
                raise ValueError("partial_fit learns no rotation. Call fit first, with the labels.")
            note_names(self, X)
            names, state = [], RunningCentroids.empty(0, batch)
            dispersions, rotations = (
                np.zeros((0, batch.factors.shape[1])) if self.rescale else None,
                None,
            )
        else:
            names, state = self.groups_.tolist(), RunningCentroids.copy_of(self, matrices)
            dispersions, rotations = self._dispersions(), self._rotations()
        places = {name: k for k, name in enumerate(dict.fromkeys([*names, *new_names]))}
        if n_new := len(places) - len(names):
            names, state = list(places), state.extended(n_new, batch)
            if dispersions is not None:
                dispersions = np.pad(dispersions, [(0, n_new), (0, 0)])
            if rotations is not None:
                unturned = np.broadcast_to(np.eye(metric.m), (n_new, *rotations.shape[1:]))
                rotations = np.concatenate([rotations, unturned])
        for label, part, shares in by_group(labels, batch, weights):
            k = places[new_names[label]]
            is_young, seen = state.is_warming_up(k), state.seen[k]
            distances = np.sqrt(state.add(self, metric, k, part, shares))
            if dispersions is not None:
                earlier = 0 * dispersions[k] if is_young else dispersions[k]
                dispersions[k] = follow_median(earlier, seen, distances, np.ones(len(distances)))
        self._store(state, names, dispersions, rotations, shape)
        return self

    def _dispersions(self) -> np.ndarray | None:
        given = self.dispersions_
        return None if given is None else np.array(given, float).reshape(len(given), -1)

    def _rotations(self) -> np.ndarray | None:
        given = self.rotations_
        return None if given is None else given.reshape(len(given), -1, *given.shape[-2:])

    def _is_large(self) -> np.ndarray:
        """Tell which groups have enough samples, or as many as forgetting leaves them."""
        most = 0.9 / self.forgetting if self.forgetting else np.inf
        return self.n_samples_seen_ >= min(
            self.min_samples, most, float(self.n_samples_seen_.max())
        )

    @property
    def reference_(self) -> np.ndarray:
        """The mean of the centroids, without those of groups that are too small."""
        self._check_fitted()
        return mean(self.centroids_, self._is_large())

    def fit_transform(  # type: ignore[override]
        self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> np.ndarray:
        """Find each group's centroid, and move it to the identity.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices. A memmap or a Dask array is read part by part.
        y : array-like of shape (n,), optional
            Labels, which only `rotate` needs. A masked array marks the samples without one.
        groups : array-like of shape (n,), optional
            Each sample's group. By default, all are in one.

        Returns
        -------
        ndarray of the shape of X
            The moved matrices.
        """
        return self.fit(X, y, groups)._transform(X, groups)

    def transform(self, X: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
        """Move each sample as its group is moved.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.
        groups : array-like of shape (n,), optional
            Each sample's group.

        Returns
        -------
        ndarray of the shape of X
            The moved matrices.
        """
        self._check_fitted()
        if groups is None and self.batch_is_group:
            return self._transform(X, None, is_new=True)
        self._check_groups_arrived(X, groups)
        return self._transform(X, groups)

    def inverse_transform(self, X: ArrayLike, groups: ArrayLike | None = None) -> np.ndarray:
        """Move samples back to their group, or carry them over to another that was fitted.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Positive definite matrices, shaped as in `fit`. A Dask array gives a lazy result.
        groups : array-like of shape (n,), optional
            The group to move each sample to. It must have a stored centroid, so a new or small
            group is refused. Without groups, this undoes `transform` without groups.

        Returns
        -------
        ndarray of the shape of X
            The matrices that `transform` takes to X.
        """
        self._check_fitted()
        if groups is None and self.batch_is_group:
            raise ValueError(
                "With batch_is_group, transform keeps no centroid of a batch, so there is none to "
                "move back to. Pass groups that were fitted."
            )
        self._check_groups_arrived(X, groups)
        return self._transform(X, groups, backwards=True)

    def _check_groups_arrived(self, X: ArrayLike, groups: ArrayLike | None) -> None:
        if (
            groups is None
            and None not in self.groups_
            and len(as_lazy_samples(X)) >= self.min_samples
        ):
            message = (
                "Recenter was fitted on groups, but got none here, so X is not centred on its own "
                "group. Pass groups, or set batch_is_group=True where you cannot: with a named "
                "scorer, in cross_val_predict, and in cross-validation before scikit-learn 1.8."
            )
            if get_config()["enable_metadata_routing"]:  # The groups were lost on their way.
                raise ValueError(message)
            warnings.warn(message, stacklevel=4)

    def _transform(
        self, X: ArrayLike, groups: ArrayLike | None, is_new: bool = False, backwards: bool = False
    ) -> np.ndarray:
        matrices, centres = self._derived("centroids_", _factors)
        if not len(matrices) == len(self.groups_) == len(self.n_samples_seen_):
            raise ValueError("centroids_, groups_ and n_samples_seen_ must have one length.")
        if self.n_samples_seen_.sum() <= 1:
            raise ValueError(
                "Recenter has seen only 1 sample, which would become the identity. Fit it on more "
                "samples, and call transform on new ones."
            )
        given, metric = as_lazy_samples(X), find_metric("riemann", matrices)
        names, labels = encode_groups(groups, len(given))
        check_sample_shape(given, matrices[0])
        # Each group's row among the fitted ones, or -1 if it is not moved by a stored centroid.
        usable = np.flatnonzero(self._is_large() & (self.n_samples_seen_ > 1))
        places = {} if is_new else dict(zip(self.groups_[usable], usable, strict=True))
        stored = np.array([places.get(name, -1) for name in names])
        is_unknown = (stored < 0) & (groups is not None or is_new)
        if backwards and is_unknown.any():
            raise ValueError(
                f"The group {names[is_unknown.argmax()]!r} is new or has too few samples, so no "
                "centroid of it is stored to move back to. Give its samples to fit or partial_fit "
                "first."
            )
        is_own = is_unknown & (np.bincount(labels) >= self.min_samples)
        whiteners, powers = self._moves(given, labels, centres, stored, is_own)
        if backwards:
            whiteners, powers = np.linalg.inv(whiteners), None if powers is None else 1 / powers

        def compute(part: np.ndarray, namer: Namer) -> np.ndarray:
            check_chunk(part, slice(0, None), namer, metric.dtype)
            owners, out = labels[namer(0, 0).row :][: len(part)], np.asarray(part, metric.dtype)
            if powers is not None and backwards:
                out = _stretch(metric, out, powers[owners])
            out = congruence(whiteners[owners if np.ptp(owners) else owners[0]], out)
            if powers is not None and not backwards:
                out = _stretch(metric, out, powers[owners])
            return out.reshape(-1, *matrices.shape[1:])

        return map_unchecked(
            given, matrices[0], compute, 2 * matrices[0].size, self.n_jobs, self._progress_label()
        )

    def _moves(
        self,
        X: Any,
        labels: np.ndarray,
        centres: np.ndarray,
        stored: np.ndarray,
        is_own: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Return each group's congruence (groups, F, m, m) and then, if any, its power (groups, F).

        A group is centred on its `stored` centroid, on its own samples, or else on the reference.
        """
        factors, fitted, rotations = centres[stored], self._dispersions(), self._rotations()
        dispersions = None if fitted is None else fitted[stored] * (stored >= 0)[:, None]
        if is_own.any():
            rows = np.flatnonzero(is_own[labels])
            samples = check_training_samples(X, self.n_jobs).subset(rows)
            partition = Partition.of((is_own.cumsum() - 1)[labels[rows]], np.ones(len(rows)))
            found, own = self._centre(find_metric("riemann", samples.matrices), samples, partition)
            factors[is_own] = Batch(found.matrices).factors
            if dispersions is not None:
                dispersions[is_own] = own
        if (is_left := (stored < 0) & ~is_own).any():
            factors[is_left] = check_batch(self.reference_[None]).factors
        whiteners = symmetric_roots(factors)[1]
        if rotations is not None:
            whiteners[stored >= 0] = rotations[stored[stored >= 0]] @ whiteners[stored >= 0]
        if fitted is None or dispersions is None:
            return whiteners, None
        usual = fitted[self._is_large()].mean(axis=0)
        return whiteners, np.where(dispersions > 0, usual / dispersions.clip(1e-300), 1.0)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Pass on the names of the F matrices.

        Parameters
        ----------
        input_features : array-like of shape (F,) or (F, 1 + m), optional
            Names of the F matrices, or a row for each with its name and then its channels'.

        Returns
        -------
        ndarray of shape (F,)
            The same names.
        """
        self._check_fitted()
        return input_names(self, input_features, self.thresholds_[0].size)


def _factors(batch: Batch) -> np.ndarray:
    return batch.factors


def _stretch(metric: Metric, matrices: np.ndarray, power: np.ndarray) -> np.ndarray:
    identity = metric.identity(matrices.shape[1])
    vectors = metric.log(Batch(matrices).factors, identity) * power[..., None]
    return metric.matrices(metric.exp(vectors, identity))
