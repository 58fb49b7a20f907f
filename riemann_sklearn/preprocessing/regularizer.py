"""Making semi-definite or slightly indefinite matrices definite."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, StackEstimator, band_names
from .._checks.arrays import as_samples, check_same_space
from .._checks.errors import BeyondRepairError, Namer, Place, from_row, sample_namer
from .._checks.matrices import check_hermitian
from .._checks.parameters import check_n_jobs, check_number
from .._linalg.chunks import chunks, map_rows
from .._linalg.factors import factors_and_margins, find_doubtful, rank_tolerances, trusted_factors
from .._linalg.matrices import (
    adjoint,
    diagonals,
    double_dtype,
    hermitian_part,
    positive_median,
    raise_scaled_spectrum,
    raise_spectrum,
    unit_diagonal,
    with_bands,
)

#: Relative eigenvalues below this count as zero. It is above double precision, because
#: signals are often referenced in single precision before their covariance is taken.
_NULL = 1e-10
#: A channel with this share of its usual variance has dropped out, and holds rounding noise.
_FAINT = 1e-20
#: The most that rounding can leave of a null space in matrices that once were single precision.
_SINGLE_PRECISION_NULL = 1e-5
#: A negative eigenvalue beyond this share of the largest one is no accident of processing.
_MOST_NEGATIVE = 0.25


class Regularizer(MatrixOutputMixin, StackEstimator, auto_wrap_output_keys=None):
    """Make singular or slightly indefinite matrices positive definite, whatever their units.

    A null space that all training samples share (average reference, ICA, a flat channel) is
    projected out, so the matrices get smaller. What is singular in one sample only (few time
    points, a channel that drops out) is lifted. Other matrices pass unchanged.

    Parameters
    ----------
    shrinkage : float, default=0
        From 0 to 1: how far every matrix moves towards a diagonal one with its own power and
        the training set's balance between channels.
    floor : float, default=0.01
        The level that a singular matrix's eigenvalues are lifted to, as a share of their mean,
        after whitening by the training set's average.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.

    Attributes
    ----------
    rank_ : int
        The size of the output matrices.
    projection_ : ndarray of shape (rank, m) or (F, rank, m), or None
        The P of ``P @ X @ P.conj().T``; None if there is no shared null space.
    scales_ : ndarray of shape (m,) or (F, m)
        The typical variance of each input channel.
    average_ : ndarray of shape (rank, rank) or (F, rank, rank)
        The average shape of the training samples, after projection.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import Regularizer, SignalCovariances
    >>> trials = np.random.default_rng(0).normal(size=(20, 8, 100))
    >>> trials -= trials.mean(axis=1, keepdims=True)  # The average reference.
    >>> Regularizer().fit_transform(SignalCovariances().fit_transform(trials)).shape
    (20, 7, 7)
    """

    scales_: np.ndarray

    def __init__(
        self,
        shrinkage: float = 0.0,
        floor: float = 0.01,
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
    ) -> None:
        self.shrinkage = shrinkage
        self.floor = floor
        self.n_jobs = n_jobs
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the channels' scales and any shared null space.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Hermitian matrices, positive semi-definite or nearly so.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted transformer.
        """
        check_number("shrinkage", self.shrinkage, 0, 1)
        check_number("floor", self.floor, 1e-6, 1)
        check_n_jobs(self.n_jobs)
        samples = as_samples(X)
        matrices, shape = with_bands(samples), samples.shape[1:]
        parts = chunks(len(matrices), matrices[0].size)
        variances = diagonals(matrices).astype(float)
        scales = _typical_variances(variances)
        for rows in parts:
            _find_singular(matrices[rows], scales, from_row(rows.start, sample_namer(samples)))
        weights = 1 / _powers(variances, scales)  # No sample outweighs another.
        average = hermitian_part(np.einsum("nf,nfij->fij", weights / len(matrices), matrices))
        bases = [
            _shared_range(matrices[:, f], weights[:, f], average[f], scales[f])
            for f in range(len(average))
        ]
        ranks = [len(basis) for basis in bases]
        if len(set(ranks)) > 1 and not self.shrinkage:
            raise ValueError(
                f"The bands have different ranks, {ranks}, so projecting would give matrices of "
                "unequal size. Set shrinkage above 0, or give each band its own pipeline that "
                "ends in TangentSpace, and join those with FeatureUnion."
            )
        self.n_features_in_, self.scales_ = shape[0], scales.reshape(shape[:-1])
        self.rank_, self.projection_ = shape[-1], None
        if len(set(ranks)) == 1 and ranks[0] < shape[-1]:
            projection = np.array(bases)
            average = hermitian_part(projection @ average @ adjoint(projection))
            self.rank_, self.projection_ = ranks[0], projection.reshape(*shape[:-2], ranks[0], -1)
        average = raise_scaled_spectrum(self._shrink(average[None])[0], 1e-6)
        self.average_ = average.reshape(*shape[:-2], self.rank_, self.rank_)
        return self

    def _output_scales(self) -> np.ndarray:
        """Return the channels' typical variances (F, rank), which a projection evens out."""
        scales = self.scales_.reshape(-1, self.scales_.shape[-1])
        return scales if self.projection_ is None else np.ones((len(scales), self.rank_))

    def _shrink(self, matrices: np.ndarray) -> np.ndarray:
        if self.shrinkage:
            scales = self._output_scales()
            targets = _powers(diagonals(matrices), scales)[..., None] * scales
            matrices = (1 - self.shrinkage) * matrices
            diagonals(matrices)[...] += self.shrinkage * targets
        return matrices

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Return positive definite matrices (n, rank, rank) or (n, F, rank, rank)."""
        self._check_fitted()
        sample_shape = (*self.scales_.shape, self.scales_.shape[-1])
        samples = check_same_space(as_samples(X), np.empty(sample_shape, self.average_.dtype))
        matrices, namer = with_bands(samples), sample_namer(samples)
        colouring = trusted_factors(self.average_[None])[0]
        whitening = np.linalg.inv(colouring)
        scales = self.scales_.reshape(matrices.shape[1:3])

        def compute(rows: slice) -> np.ndarray:
            name = from_row(rows.start, namer)
            singular = _find_singular(matrices[rows], scales, name)
            out = np.asarray(matrices[rows], double_dtype(self.average_))
            if self.projection_ is not None:
                out = self.projection_ @ out @ adjoint(self.projection_)
            out = self._shrink(hermitian_part(out))
            if self.projection_ is not None or self.shrinkage:
                levels = rank_tolerances(matrices[rows]).clip(_NULL)
                singular = _find_singular(out, self._output_scales(), name, levels)
            bands = np.nonzero(singular)[1]
            white = whitening[bands] @ out[singular] @ adjoint(whitening[bands])
            lifted = (
                colouring[bands] @ raise_spectrum(white, self.floor) @ adjoint(colouring[bands])
            )
            out[singular] = hermitian_part(lifted)
            return out

        out = map_rows(
            compute, len(matrices), 2 * matrices[0].size, self.n_jobs, self._progress_label()
        )
        return out.reshape(-1, *self.average_.shape)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Pass on the names of the F matrices."""
        self._check_fitted()
        return band_names(input_features, self.scales_.size // self.scales_.shape[-1])


def _typical_variances(variances: np.ndarray) -> np.ndarray:
    """Return each channel's median variance (F, m) where it is alive.

    A channel that never is takes the largest of the others.
    """
    sound = np.where(np.isfinite(variances) & (variances > 0), variances, 0.0)
    scales = positive_median(
        sound * (sound > _FAINT * np.quantile(sound, 0.9, axis=0, method="lower"))
    )
    return np.where(scales > 0, scales, scales.max(axis=1, keepdims=True).clip(1e-300))


def _powers(variances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return each matrix's mean variance (n, F), in units of the channels' typical ones."""
    return np.einsum("nfi,fi->nf", variances, 1 / scales) / scales.shape[-1]


def _shared_range(
    matrices: np.ndarray, weights: np.ndarray, average: np.ndarray, scales: np.ndarray
) -> np.ndarray:
    """Return rows (rank, m) that span what is not null in all of these matrices (n, m, m)."""
    roots = np.sqrt(scales)
    values, vectors = np.linalg.eigh(average / np.outer(roots, roots))
    rows = adjoint(vectors) / roots
    # A weak direction is null if the samples' variances along it are zero, or rounding errors
    # of either sign. If they are small but consistently positive, it is signal.
    weak = rows[values < _SINGLE_PRECISION_NULL]
    along = np.einsum("ki,nij,kj->kn", weak, matrices, weak.conj(), optimize=True).real * weights
    is_null = np.zeros(len(rows), bool)
    is_null[: len(weak)] = (along < rank_tolerances(matrices).clip(_NULL)).mean(axis=1) > 0.25
    return rows[~is_null][::-1]


def _find_singular(
    matrices: np.ndarray, scales: np.ndarray, namer: Namer, levels: np.ndarray | None = None
) -> np.ndarray:
    """Tell which matrices (n, F) need lifting, and refuse those that are beyond it.

    `levels` are the eigenvalues that count as zero, if the matrices no longer show their precision.
    """
    variances = diagonals(matrices)
    # A channel of rounding noise looks sound at unit diagonal.
    faint = variances < _FAINT * scales * _powers(variances, scales)[..., None]
    margins = factors_and_margins(matrices)[1]
    suspects = find_doubtful(matrices, margins, _NULL) if levels is None else margins <= levels
    is_faint = faint.any(axis=-1) if faint.any() else np.zeros_like(suspects)
    places = np.argwhere(suspects)
    picked = matrices[suspects][:, None]

    def name(row: int, band: int) -> Place:
        return namer(*places[row])

    check_hermitian(picked, name)
    roots = np.sqrt(scales[places[:, 1]])
    values = np.linalg.eigvalsh(picked[:, 0] / (roots[..., None] * roots[:, None]))
    if len(bad := np.flatnonzero(values[:, 0] <= -_MOST_NEGATIVE * values[:, -1])):
        cause = "it has a large negative eigenvalue" if picked[bad[0]].any() else "it is all zero"
        raise BeyondRepairError(
            name(bad[0], 0),
            f"is not positive definite, and beyond repair: {cause}. Drop it; in a scene, "
            "predict_map masks such pixels.",
            [name(row, 0).row for row in bad.tolist()],
        )
    level = rank_tolerances(picked[:, 0]).clip(_NULL) if levels is None else levels[suspects]
    suspects[suspects] = np.linalg.eigvalsh(unit_diagonal(picked[:, 0])[0])[:, 0] <= level
    return suspects | is_faint
