"""Making matrices positive definite."""

from __future__ import annotations

import math
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, StackEstimator
from .._base.matrices import check_fitted_matrices, read_spread, remembered, spread_rows
from .._base.names import band_names, input_names, name_table, note_names
from .._checks.arrays import as_lazy_samples
from .._checks.errors import Namer, from_row
from .._checks.matrices import (
    check_hermitian,
    could_be_polarimetric,
    map_unchecked,
    single_look_error,
)
from .._checks.parameters import check_choice, check_n_jobs, check_number
from .._linalg.chunks import chunks
from .._linalg.factors import rank_tolerances
from .._linalg.matrices import (
    adjoint,
    congruence,
    diagonals,
    double_dtype,
    hermitian_part,
    raise_scaled_spectrum,
    unit_diagonal,
    with_bands,
)
from .._linalg.streams import as_stream
from ._filling import Filler
from ._nulls import find_certainly_missing, find_projection
from ._repair import NULL, find_singular, lift, relative_powers, shrink, typical_variances

#: The average is refined on at most this many samples, in this many rounds.
_MOST_REFINED, _ROUNDS = 256, 4
#: Of a memmap or a Dask array, this many numbers are enough to learn from.
_MOST_READ = 2**22


class Regularizer(MatrixOutputMixin, StackEstimator, auto_wrap_output_keys=None):
    """Make matrices positive definite, whatever their units, and leave sound ones unchanged.

    It acts only on what is certain: a channel of zeros, or a direction that is singular to working
    precision. One channel is dropped for each direction that all training samples lack, as after
    an average reference or ICA, and the matrices get smaller. A channel that is zero or
    interpolated in only some samples is predicted from the others. A matrix that is still
    singular, or slightly indefinite, is lifted.

    Parameters
    ----------
    shrinkage : float, default=0
        From 0 to 1: how far every matrix moves towards the `target`, at its own power. That
        steadies matrices that are nearly singular, whose smallest eigenvalues are noise.
    floor : float, default=0.01
        The level that a repaired matrix's eigenvalues are lifted to, as a share of their mean,
        after whitening by the training set's average.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.
    fill_missing : bool, default=True
        Whether to fill in such channels, or else lift the matrix. Filling takes four channels or
        more, of which a clear majority are sound.
    target : {"diagonal", "average"}, default="diagonal"
        What `shrinkage` moves towards: the channels' typical variances, or `average_`. The latter
        keeps the weak directions that all samples share, and so costs less accuracy.

    Attributes
    ----------
    rank_ : int
        The size of the output matrices.
    channels_ : ndarray of shape (rank,) or (F, rank)
        The input channel that each output channel is. None if `projection_` mixes them.
    projection_ : ndarray of shape (rank, m) or (F, rank, m), or None
        The P of ``P @ X @ P.conj().T``; None if no channel is dropped.
    expansion_ : ndarray of shape (m, rank) or (F, m, rank), or None
        Its counterpart in `inverse_transform`.
    scales_ : ndarray of shape (m,) or (F, m)
        The typical variance of each input channel.
    output_scales_ : ndarray of shape (rank,) or (F, rank)
        That of each output channel.
    fill_missing_ : bool
        Whether channels are filled in.
    average_ : ndarray of shape (rank, rank) or (F, rank, rank)
        The average shape of the training samples, after projection and filling.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of shape (F,) or (F, 1 + m)
        The names that X carried, as it does in a pipeline that is set to output data frames.

    See Also
    --------
    ChannelImputer : Goes first if the channels are sensors, and also finds faint and loud ones.
    OutlierDetector : Finds the samples that are better left out.
    SignalCovariances : Has automatic shrinkage, for short trials.

    References
    ----------
    .. [1] R. Little and D. Rubin, *Statistical Analysis with Missing Data*, Wiley, 2002.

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
    average_: np.ndarray
    channels_: np.ndarray | None
    projection_: np.ndarray | None
    expansion_: np.ndarray | None

    def __init__(
        self,
        shrinkage: float = 0.0,
        floor: float = 0.01,
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
        fill_missing: bool = True,
        target: str = "diagonal",
    ) -> None:
        self.shrinkage = shrinkage
        self.floor = floor
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.fill_missing = fill_missing
        self.target = target

    @property
    def rank_(self) -> int:
        """The size of the output matrices."""
        self._check_fitted()
        return self.average_.shape[-1]

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Learn the channels' scales, how they follow each other, and any shared null space.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Hermitian matrices, positive semi-definite or nearly so. Of a large memmap or Dask
            array, an even selection is read.
        y : None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        check_number("shrinkage", self.shrinkage, 0, 1)
        check_number("floor", self.floor, 1e-6, 1)
        check_choice("fill_missing", self.fill_missing, (False, True))
        check_choice("target", self.target, ("diagonal", "average"))
        check_n_jobs(self.n_jobs)
        shape = (samples := as_lazy_samples(X)).shape[1:]
        is_in_memory = as_stream(with_bands(samples), None) is None
        most = len(samples) if is_in_memory else max(_MOST_READ // math.prod(shape), 64)
        matrices, namer = read_spread(samples, most)
        scales = typical_variances(variances := diagonals(matrices).astype(float))
        parts = chunks(len(matrices), matrices[0].size)
        singular = np.concatenate(
            [
                find_singular(matrices[rows], scales, from_row(rows.start, namer))[0]
                for rows in parts
            ]
        )
        weights = 1 / relative_powers(variances.clip(0), scales)  # No sample outweighs another.
        average = hermitian_part(np.einsum("nf,nfij->fij", weights / len(matrices), matrices))
        found = [
            find_projection(matrices[:, f], weights[:, f], average[f], scales[f])
            for f in range(len(average))
        ]
        ranks = [len(channels) for channels, _ in found]
        if min(ranks) > 1 and singular.mean() > 0.5:
            _refuse_single_looks(matrices, namer)
        if len(set(ranks)) > 1 and not self.shrinkage:
            raise ValueError(
                f"The bands have different ranks, {ranks}, so projecting would give matrices of "
                "unequal size. Set shrinkage above 0, or give each band its own pipeline that "
                "ends in TangentSpace, and join those with FeatureUnion."
            )
        self.n_features_in_, self.scales_ = shape[0], scales.reshape(shape[:-1])
        self.channels_, self.projection_, self.expansion_ = np.indices(shape[:-1])[-1], None, None
        if len(set(ranks)) == 1 and ranks[0] < shape[-1]:
            channels, projection = map(np.array, zip(*found, strict=True))
            full, average = average, congruence(projection, average)
            self.channels_ = channels.reshape(*shape[:-2], -1)
            self.projection_ = projection.reshape(*shape[:-2], ranks[0], -1)
            expansion = adjoint(np.linalg.solve(average, projection @ full))
            self.expansion_ = expansion.reshape(*shape[:-1], -1)
        self.output_scales_ = np.take_along_axis(self.scales_, self.channels_, axis=-1)
        self.fill_missing_ = bool(self.fill_missing)
        self._set_average(average)
        if self.fill_missing and singular.any():
            self._refine_average(matrices[spread_rows(len(matrices), _MOST_REFINED)], namer)
        note_names(self, X)
        return self

    def _set_average(self, average: np.ndarray) -> None:
        if self.target == "diagonal":
            average = self._shrink(average[None], self.shrinkage)[0]
        average = raise_scaled_spectrum(average, 1e-6)
        self.average_ = average.reshape(*self.scales_.shape[:-1], *average.shape[-2:])

    def _shrink(self, matrices: np.ndarray, share: float) -> np.ndarray:
        if not share:
            return matrices
        if self.target == "diagonal":
            targets = self._output_scales()[..., None] * np.eye(matrices.shape[-1])
        else:
            targets = self.average_.reshape(matrices.shape[1:])
        return shrink(matrices, targets, share)

    def _refine_average(self, matrices: np.ndarray, namer: Namer) -> None:
        """Take the average again with the missing channels filled in from it, as EM would."""
        missing = self._find_missing(
            matrices, find_singular(matrices, self._input_scales(), namer)[1]
        )
        for _ in range(_ROUNDS if missing.any() else 0):
            self._fill(filled := self._project(matrices), missing, self._colouring())
            powers = relative_powers(diagonals(filled).clip(0), self._output_scales())
            self._set_average((filled / powers[..., None, None]).mean(axis=0))

    def _colouring(self) -> np.ndarray:
        outputs = self.scales_.shape if self.projection_ is None else self.projection_.shape[:-1]
        if self.average_.shape[:-1] != outputs:
            raise ValueError(
                f"average_ must hold matrices of the output's shape; got {self.average_.shape}."
            )
        derive = partial(check_fitted_matrices, self.average_[None], "average_")
        return remembered(self, "average_", self.average_, derive).factors[0]

    def _input_scales(self) -> np.ndarray:
        return self.scales_.reshape(-1, self.scales_.shape[-1])

    def _output_scales(self) -> np.ndarray:
        return self.output_scales_.reshape(-1, self.output_scales_.shape[-1])

    def _project(self, matrices: np.ndarray) -> np.ndarray:
        matrices = np.asarray(matrices, double_dtype(self.average_))
        return (
            hermitian_part(matrices)
            if self.projection_ is None
            else congruence(self.projection_, matrices)
        )

    def _find_missing(self, matrices: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Return `find_certainly_missing` (F, n, m + 1) for each band."""
        scales, m = self._input_scales(), matrices.shape[-1]
        found = []
        for f in range(len(scales)):
            nulls, roots = np.zeros((m, 0)), np.sqrt(scales[f])[:, None]
            if self.expansion_ is not None:
                spanned = self.expansion_.reshape(len(scales), m, -1)[f] / roots
                nulls = np.linalg.qr(spanned, "complete")[0][:, spanned.shape[1] :] / roots
            found.append(find_certainly_missing(matrices[:, f], margins[:, f], scales[f], nulls))
        return np.array(found)

    def _fill(
        self, projected: np.ndarray, missing: np.ndarray, colouring: np.ndarray
    ) -> np.ndarray:
        """Fill in each band in place, and tell which matrices (n, F) changed."""
        given = np.eye(self.rank_) if self.projection_ is None else self.projection_
        reaches = np.broadcast_to(given, (len(colouring), *given.shape[-2:]))
        changed = np.zeros(projected.shape[:2], bool)
        for f in np.flatnonzero(missing.any(axis=(1, 2))):
            filler = Filler(np.linalg.inv(colouring[f]), colouring[f], reaches[f, :, None])
            changed[:, f] = filler.fill(projected[:, f], missing[f])
        return changed

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Repair matrices.

        Parameters
        ----------
        X : array-like of shape (n, m, m) or (n, F, m, m)
            Hermitian matrices, shaped as in `fit`. A Dask array gives a lazy result.

        Returns
        -------
        ndarray of shape (n, rank, rank) or (n, F, rank, rank)
            Positive definite matrices.
        """
        self._check_fitted()
        colouring = self._colouring()

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            singular, margins = find_singular(matrices, self._input_scales(), namer)
            out, filled = self._project(matrices), np.zeros(singular.shape, bool)
            if self.fill_missing_ and singular.any():
                filled = self._fill(out, self._find_missing(matrices, margins), colouring)
            out = self._shrink(out, self.shrinkage)
            if self.projection_ is not None or (self.shrinkage and singular.any()):
                levels = rank_tolerances(matrices).clip(NULL)
                singular = find_singular(out, self._output_scales(), namer, levels)[0]
            for f in np.flatnonzero((repaired := singular | filled).any(axis=0)):
                rows = repaired[:, f]
                out[rows, f] = lift(out[rows, f], colouring[f], self.floor)
            return out.reshape(-1, *self.average_.shape)

        sample = self.scales_[..., None] * np.eye(self.scales_.shape[-1], dtype=self.average_.dtype)
        return map_unchecked(
            X, sample, compute, 2 * sample.size, self.n_jobs, self._progress_label()
        )

    def inverse_transform(self, X: ArrayLike) -> np.ndarray:
        """Undo the shrinkage and bring back the dropped channels.

        With the `inverse_transform` of the later steps, this leads a linear model's patterns
        back to the sensors. What was filled in or lifted stays.

        Parameters
        ----------
        X : array-like of shape (n, rank, rank) or (n, F, rank, rank)
            Hermitian matrices, which need not be definite.

        Returns
        -------
        ndarray of shape (n, m, m) or (n, F, m, m)
            Matrices with the null space of the training set.
        """
        self._check_fitted()
        if self.shrinkage == 1:
            raise ValueError("shrinkage=1 keeps only each matrix's power, so it has no inverse.")

        def compute(matrices: np.ndarray, namer: Namer) -> np.ndarray:
            check_hermitian(matrices, namer, np.abs(matrices).max(axis=(2, 3), keepdims=True))
            # Shrinking keeps the power, so shrinking by this share undoes it.
            share = self.shrinkage / (self.shrinkage - 1)
            matrices = self._shrink(hermitian_part(matrices), share)
            if self.expansion_ is not None:
                matrices = congruence(self.expansion_, matrices)
            return matrices.reshape(-1, *self.scales_.shape, self.scales_.shape[-1])

        return map_unchecked(X, self.average_, compute, 2 * self.average_.size, self.n_jobs)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Pass on the names of the F matrices and, if any are dropped, of the channels that stay.

        Parameters
        ----------
        input_features : array-like of shape (F,) or (F, 1 + m), optional
            Names of the F matrices, or a row for each with its name and then its channels'.

        Returns
        -------
        ndarray of shape (F,)
            The names. Where channels are dropped, each name lists the others as its ``channels``.
        """
        self._check_fitted()
        n_bands, m = self._input_scales().shape
        names = input_names(self, input_features, n_bands)
        if self.projection_ is None:
            return names
        table = name_table(names, m)
        if self.channels_ is None:
            return table[:, 0]
        columns = np.insert(self.channels_.reshape(n_bands, -1) + 1, 0, 0, axis=1)
        return band_names(np.take_along_axis(table, columns, axis=1), n_bands)


def _refuse_single_looks(matrices: np.ndarray, namer: Namer) -> None:
    if could_be_polarimetric(matrices):
        rows = spread_rows(len(matrices), _MOST_REFINED)
        values = np.linalg.eigvalsh(unit_diagonal(matrices[rows, 0])[0])
        if (is_single := values[:, -2] < 1e-5).mean() > 0.5:
            raise single_look_error(namer(rows[is_single.argmax()], 0), matrices.shape[-1])
