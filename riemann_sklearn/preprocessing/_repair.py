"""Finding matrices that are singular or slightly indefinite, and lifting their spectrum."""

from __future__ import annotations

import numpy as np

from .._checks.errors import BeyondRepairError, Namer, Place
from .._checks.matrices import check_hermitian
from .._linalg.factors import (
    factors_and_margins,
    find_doubtful,
    rank_tolerances,
    spectrum_exceeds,
    sure_margin,
)
from .._linalg.matrices import (
    congruence,
    diagonals,
    positive_median,
    raise_scaled_spectrum,
    raise_spectrum,
    unit_diagonal,
)

#: Relative eigenvalues below this count as zero. It is above double precision, because
#: signals are often referenced in single precision before their covariance is taken.
NULL = 1e-10
#: A channel with this share of its usual variance holds only rounding noise.
_FAINT = 1e-20
#: A negative eigenvalue beyond this share of the largest one is no accident of processing.
_MOST_NEGATIVE = 0.25
#: Channels whose typical variances are within this factor can be taken to share a unit.
_ONE_UNIT = 1e3


def typical_variances(variances: np.ndarray) -> np.ndarray:
    """Return each channel's median variance (F, m) where it holds more than rounding noise.

    A channel that is never alive takes the largest of the others.
    """
    sound = np.where(np.isfinite(variances) & (variances > 0), variances, 0.0)
    best = np.quantile(sound, 0.9, axis=0, method="lower")
    scales = positive_median(sound * (sound > _FAINT * best))
    return np.where(scales > 0, scales, scales.max(axis=1, keepdims=True).clip(1e-300))


def relative_powers(variances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return each matrix's mean variance (n, F), in units of the channels' typical ones."""
    return np.einsum("nfi,fi->nf", variances, 1 / scales) / scales.shape[-1]


def shrink(matrices: np.ndarray, targets: np.ndarray, share: float) -> np.ndarray:
    """Move matrices X (n, F, m, m) towards their bands' targets T, times tr(T⁻¹X) / m."""
    duals = np.linalg.inv(targets).swapaxes(1, 2) / targets.shape[-1]
    powers = np.einsum("nfij,fij->nf", matrices, duals).real
    shrunk = (1 - share) * matrices
    shrunk += (share * powers)[..., None, None] * targets
    return shrunk


def holds_only_rounding(variances: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Tell which variances (n, F, m) are zero to working precision, beside the sample's others."""
    return variances / scales <= _FAINT * relative_powers(variances, scales)[..., None]


def evening_weights(variances: np.ndarray) -> np.ndarray:
    """Return the weights (n, F) of a mean in which each sample has the median power."""
    powers = relative_powers(variances.clip(0), typical_variances(variances))
    weights = positive_median(powers) / np.where(powers > 0, powers, np.inf)
    return weights / np.count_nonzero(powers, axis=0).clip(1)


def find_singular(
    matrices: np.ndarray, scales: np.ndarray, namer: Namer, levels: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Tell which matrices (n, F) need lifting, and refuse those beyond it. Also return margins.

    `levels` are the eigenvalues that count as zero, if the matrices no longer show their precision.
    """
    # A channel of rounding noise looks sound at unit diagonal.
    with np.errstate(invalid="ignore"):  # What is not finite is refused below.
        faint = holds_only_rounding(diagonals(matrices), scales)
    is_faint = faint.any(axis=-1) if faint.any() else np.zeros(faint.shape[:2], bool)
    margins = factors_and_margins(matrices)[1]
    suspects = find_doubtful(matrices, margins, NULL) if levels is None else margins <= levels
    if not suspects.any():
        return is_faint, margins
    places, picked = np.argwhere(suspects), matrices[suspects]

    def name(row: int, band: int) -> Place:
        return namer(*places[row])

    check_hermitian(picked[:, None], name)
    if (is_hollow := ~diagonals(picked).any(axis=1) & picked.any(axis=(1, 2))).any():
        raise BeyondRepairError(
            name(int(is_hollow.argmax()), 0),
            "has a diagonal of zeros, so it is no covariance. If it holds correlations, set the "
            "diagonal to 1, and undo any Fisher transform with tanh.",
            [name(row, 0).row for row in np.flatnonzero(is_hollow).tolist()],
        )
    correlations = unit_diagonal(picked)[0]
    odd = np.flatnonzero(~spectrum_exceeds(correlations, -1e-5) | ~picked.any(axis=(1, 2)))
    if len(bad := odd[_is_beyond_repair(picked[odd], scales[places[odd, 1]])].tolist()):
        cause = "it has a large negative eigenvalue" if picked[bad[0]].any() else "it is all zero"
        raise BeyondRepairError(
            name(bad[0], 0),
            f"is not positive definite, and beyond repair: {cause}. Drop it; in a scene, "
            "predict_map masks such pixels.",
            [name(row, 0).row for row in bad],
        )
    level = rank_tolerances(picked).clip(NULL) if levels is None else levels[suspects]
    suspects[suspects] = ~spectrum_exceeds(correlations, level)
    return suspects | is_faint, margins


def _is_beyond_repair(matrices: np.ndarray, scales: np.ndarray) -> np.ndarray:
    def is_far(matrices: np.ndarray) -> np.ndarray:
        values = np.linalg.eigvalsh(matrices)
        return values[:, 0] <= -_MOST_NEGATIVE * values[:, -1]

    # Scaling the channels removes their units, but makes the answer depend on how a tensor is
    # oriented. So where they share a unit, the matrix is also judged as it is.
    roots, share_a_unit = np.sqrt(scales), scales.max(axis=1) < _ONE_UNIT * scales.min(axis=1)
    return is_far(matrices / (roots[..., None] * roots[:, None])) & (
        is_far(matrices) | ~share_a_unit
    )


def lift(matrices: np.ndarray, colouring: np.ndarray, floor: float) -> np.ndarray:
    """Raise the eigenvalues of matrices (n, m, m) to `floor` times their mean, once whitened."""
    white, out = congruence(np.linalg.inv(colouring), matrices), matrices.copy()
    is_low = ~spectrum_exceeds(white, floor * np.abs(diagonals(white).mean(axis=1)))
    out[is_low] = congruence(colouring, raise_spectrum(white[is_low], floor))
    # An average that is itself nearly singular may leave them so.
    is_low = find_doubtful(out[:, None], factors_and_margins(out[:, None])[1])[:, 0]
    out[is_low] = raise_scaled_spectrum(out[is_low], 2 * sure_margin(out.dtype, out.shape[-1]))
    return out
