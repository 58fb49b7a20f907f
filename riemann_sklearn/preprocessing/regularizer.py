"""Making matrices positive definite, and filling in their missing channels."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._base.estimator import MatrixOutputMixin, StackEstimator
from .._base.matrices import check_fitted_matrices, spread_rows
from .._base.names import input_names, name_table, note_names
from .._checks.arrays import as_lazy_samples
from .._checks.errors import Namer, from_row, sample_namer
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
from ..geometry import mean
from ._filling import Filler
from ._missing import find_missing, is_sensor_array, usual_unexplained_shares
from ._repair import FAINT, NULL, find_singular, lift, relative_powers, typical_variances
from ._subspace import find_projection

#: The reference is refined on at most this many samples, in this many rounds.
_MOST_REFINED, _ROUNDS = 256, 4
#: Of a memmap or a Dask array, this many numbers are enough to learn from.
_MOST_READ = 2**22
#: In a sensor array, a channel this far below its best is left out of its typical variance.
_DROPPED_OUT = 1e-4


class Regularizer(MatrixOutputMixin, StackEstimator, auto_wrap_output_keys=None):
    """Make matrices positive definite and fill in their missing channels, whatever their units.

    A channel is missing from a sample if it is interpolated from the others, dead, or so weak
    that it no longer follows them. It is then predicted from the sound channels, as in the
    training set. Channels that all training samples lack are dropped, and so is one for an average
    reference or for each removed ICA component; the matrices then get smaller. A matrix that is
    still singular, or slightly indefinite, is lifted. Other matrices pass unchanged.

    Parameters
    ----------
    shrinkage : float, default=0
        From 0 to 1: how far every matrix moves towards a diagonal one with its own power and
        the training set's balance between channels.
    floor : float, default=0.01
        The level that a repaired matrix's eigenvalues are lifted to, as a share of their mean,
        after whitening by the training set's average.
    n_jobs : int, optional
        Number of threads.
    verbose : bool, default=False
        Whether `transform` shows a progress bar.
    fill_missing : bool, default=True
        Whether to fill in missing channels. That takes at least four real channels or seven
        complex ones, so tensors and radar pixels are never filled in.

    Attributes
    ----------
    rank_ : int
        The size of the output matrices.
    channels_ : ndarray of shape (rank,) or (F, rank)
        The input channel that each output channel is. Models stored by release 0.1.0 mix the
        channels when they project, and then have None.
    projection_ : ndarray of shape (rank, m) or (F, rank, m), or None
        The P of ``P @ X @ P.conj().T``; None if no channel is dropped.
    expansion_ : ndarray of shape (m, rank) or (F, m, rank), or None
        Its counterpart in `inverse_transform`.
    scales_ : ndarray of shape (m,) or (F, m)
        The typical variance of each input channel.
    unexplained_ : ndarray of shape (m,) or (F, m), or None
        The share of that which the other channels do not explain; None if nothing is filled in.
    average_ : ndarray of shape (rank, rank) or (F, rank, rank)
        The average shape of the training samples, after projection and filling.
    n_features_in_ : int
        The length of the second axis of X.
    feature_names_in_ : ndarray of shape (F,) or (F, 1 + m)
        The names that X carried, as it does in a pipeline that is set to output data frames.

    See Also
    --------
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
    unexplained_: np.ndarray | None

    def __init__(
        self,
        shrinkage: float = 0.0,
        floor: float = 0.01,
        n_jobs: int | None = None,
        *,
        verbose: bool = False,
        fill_missing: bool = True,
    ) -> None:
        self.shrinkage = shrinkage
        self.floor = floor
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.fill_missing = fill_missing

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
        check_n_jobs(self.n_jobs)
        matrices, namer, shape = _training_matrices(as_lazy_samples(X))
        fills, variances = (
            self.fill_missing and is_sensor_array(matrices),
            diagonals(matrices).astype(float),
        )
        scales = typical_variances(variances, _DROPPED_OUT if fills else FAINT)
        parts = chunks(len(matrices), matrices[0].size)
        singular = [
            find_singular(matrices[rows], scales, from_row(rows.start, namer))[0] for rows in parts
        ]
        weights = 1 / relative_powers(variances.clip(0), scales)  # No sample outweighs another.
        average = hermitian_part(np.einsum("nf,nfij->fij", weights / len(matrices), matrices))
        found = [
            find_projection(matrices[:, f], weights[:, f], average[f], scales[f])
            for f in range(len(average))
        ]
        ranks = [len(channels) for channels, _ in found]
        if min(ranks) > 1 and np.concatenate(singular).mean() > 0.5:
            _refuse_single_looks(matrices, namer)
        if len(set(ranks)) > 1 and not self.shrinkage:
            raise ValueError(
                f"The bands have different ranks, {ranks}, so projecting would give matrices of "
                "unequal size. Set shrinkage above 0, or give each band its own pipeline that "
                "ends in TangentSpace, and join those with FeatureUnion."
            )
        self.n_features_in_, self.scales_ = shape[0], scales.reshape(shape[:-1])
        self.unexplained_ = None
        self.channels_, self.projection_, self.expansion_ = np.indices(shape[:-1])[-1], None, None
        if len(set(ranks)) == 1 and ranks[0] < shape[-1]:
            channels, projection = map(np.array, zip(*found, strict=True))
            full, average = average, congruence(projection, average)
            self.channels_ = channels.reshape(*shape[:-2], -1)
            self.projection_ = projection.reshape(*shape[:-2], ranks[0], -1)
            expansion = adjoint(np.linalg.solve(average, projection @ full))
            self.expansion_ = expansion.reshape(*shape[:-1], -1)
        self._set_average(average)
        if fills:
            self._refine_average(matrices[spread_rows(len(matrices), _MOST_REFINED)], namer)
        note_names(self, X)
        return self

    def _set_average(self, average: np.ndarray) -> None:
        average = raise_scaled_spectrum(self._shrink(average[None])[0], 1e-6)
        self.average_ = average.reshape(*self.scales_.shape[:-1], *average.shape[-2:])

    def _refine_average(self, matrices: np.ndarray, namer: Namer) -> None:
        """Take the average again with the missing channels filled in from it, as EM would."""
        scales = self._input_scales()
        shares = [usual_unexplained_shares(matrices[:, f], scales[f]) for f in range(len(scales))]
        self.unexplained_ = np.reshape(shares, self.scales_.shape)
        missing = self._find_missing(matrices, find_singular(matrices, scales, namer)[1])

        def filled(misfits: bool) -> np.ndarray:
            out = self._project(matrices)
            _fill(self._fillers(self._colouring()), out, missing, misfits)
            powers = relative_powers(diagonals(out).clip(0), self._output_scales())
            return out / powers[..., None, None]

        # Against an average that the known faults still spoil, sound channels would be misfits.
        for _ in range(_ROUNDS if missing.any() else 0):
            self._set_average(filled(misfits=False).mean(axis=0))
        if any(filler.is_average_referenced for filler in self._fillers(self._colouring())):
            # Misfits inflate an arithmetic mean so much that they could hide in it.
            current = filled(misfits=False)
            for _ in range(_ROUNDS):
                bands = zip(current.swapaxes(0, 1), self._colouring(), strict=True)
                means = [mean(lift(*band, self.floor), tol=0.1) for band in bands]
                self._set_average(np.array(means))
                before, current = current, filled(misfits=True)
                if np.array_equal(current, before):
                    break
            self._set_average(current.mean(axis=0))

    def _colouring(self) -> np.ndarray:
        outputs = self.scales_.shape if self.projection_ is None else self.projection_.shape[:-1]
        if self.average_.shape[:-1] != outputs:
            raise ValueError(
                f"average_ must hold matrices of the output's shape; got {self.average_.shape}."
            )
        return check_fitted_matrices(self.average_[None], "average_").factors[0]

    def _input_scales(self) -> np.ndarray:
        return self.scales_.reshape(-1, self.scales_.shape[-1])

    def _output_scales(self) -> np.ndarray:
        """Return the typical variances (F, rank) of the output channels."""
        scales = self._input_scales()
        if self.channels_ is None:  # Release 0.1.0's projection evens them out.
            return np.ones((len(scales), self.rank_))
        return np.take_along_axis(scales, self.channels_.reshape(len(scales), -1), axis=1)

    def _shrink(self, matrices: np.ndarray, share: float | None = None) -> np.ndarray:
        if share := self.shrinkage if share is None else share:
            scales = self._output_scales()
            targets = relative_powers(diagonals(matrices), scales)[..., None] * scales
            matrices = (1 - share) * matrices
            diagonals(matrices)[...] += share * targets
        return matrices

    def _project(self, matrices: np.ndarray) -> np.ndarray:
        matrices = np.asarray(matrices, double_dtype(self.average_))
        return (
            hermitian_part(matrices)
            if self.projection_ is None
            else congruence(self.projection_, matrices)
        )

    def _find_missing(self, matrices: np.ndarray, margins: np.ndarray) -> np.ndarray:
        """Return `find_missing` (F, n, m + 1) for each band."""
        assert self.unexplained_ is not None
        scales, m = self._input_scales(), matrices.shape[-1]
        found = []
        for f, shares in enumerate(self.unexplained_.reshape(scales.shape)):
            nulls, roots = np.zeros((m, 0)), np.sqrt(scales[f])[:, None]
            if self.expansion_ is not None:
                spanned = self.expansion_.reshape(len(scales), m, -1)[f] / roots
                nulls = np.linalg.qr(spanned, "complete")[0][:, spanned.shape[1] :] / roots
            found.append(find_missing(matrices[:, f], margins[:, f], scales[f], shares, nulls))
        return np.array(found)

    def _fillers(self, colouring: np.ndarray) -> list[Filler]:
        scales = self._input_scales()
        given = np.eye(self.rank_) if self.projection_ is None else self.projection_
        projections = np.broadcast_to(given, (len(scales), self.rank_, scales.shape[1]))
        return list(map(Filler, projections, colouring, scales))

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
            if self.unexplained_ is not None:
                missing = self._find_missing(matrices, margins)
                if missing.any() or self.projection_ is not None:
                    filled = _fill(self._fillers(colouring), out, missing)
            out = self._shrink(out)
            if self.projection_ is not None or self.shrinkage:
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
            matrices = self._shrink(hermitian_part(matrices), self.shrinkage / (self.shrinkage - 1))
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
        ndarray of shape (F,) or (F, 1 + rank)
            Names in the same form.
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
        return np.take_along_axis(table, columns, axis=1)


def _fill(
    fillers: list[Filler], matrices: np.ndarray, missing: np.ndarray, misfits: bool = True
) -> np.ndarray:
    """Fill in each band in place, and tell which matrices (n, F) changed."""
    return np.transpose(
        [each.fill(matrices[:, f], missing[f], misfits) for f, each in enumerate(fillers)]
    )


def _training_matrices(samples: Any) -> tuple[np.ndarray, Namer, tuple[int, ...]]:
    """Return the matrices (n, F, m, m) to learn from, their namer, and the shape of a sample."""
    matrices, namer, shape = with_bands(samples), sample_namer(samples), samples.shape[1:]
    if (stream := as_stream(matrices, None)) is None:
        return matrices, namer, shape
    rows = spread_rows(len(stream), max(_MOST_READ // int(np.prod(shape)), 64))
    return stream.take(rows).matrices, lambda row, band: namer(int(rows[row]), band), shape


def _refuse_single_looks(matrices: np.ndarray, namer: Namer) -> None:
    if could_be_polarimetric(matrices):
        rows = spread_rows(len(matrices), _MOST_REFINED)
        values = np.linalg.eigvalsh(unit_diagonal(matrices[rows, 0])[0])
        if (is_single := values[:, -2] < 1e-5).mean() > 0.5:
            raise single_look_error(namer(rows[is_single.argmax()], 0), matrices.shape[-1])
