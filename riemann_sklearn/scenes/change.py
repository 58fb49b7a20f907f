"""Where a radar scene changed between two dates."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from .._checks.errors import Place
from .._checks.matrices import check_hermitian
from .._checks.parameters import check_n_jobs, check_number
from .._linalg.chunks import chunks
from .._linalg.factors import factors_and_margins, rank_tolerance
from .._linalg.matrices import diagonals
from .._rasters.scene import as_scene, check_same_grid, has_data
from .._rasters.tiles import Tile, map_tiles
from ._compatibility import check_same_basis, check_same_kind, patch_means
from ._wishart_test import MAX_LOOKS, NullLaw


def change_map(
    before: Any,
    after: Any,
    looks: float | tuple[float, float] | None = None,
    *,
    n_jobs: int | None = None,
) -> Any:
    """Test, pixel by pixel, whether two scenes of matrices differ by more than speckle.

    This is the likelihood-ratio test for two Wishart matrices A and B with n looks each:
    ``log Q = n * (log det A + log det B - 2 log det((A + B) / 2))``. Of the pixels that did not
    change, a share α gets a p-value below α. The dates must be registered and calibrated alike.

    Parameters
    ----------
    before : array, masked array, Dask array or DataArray
        Multilooked matrices (rows, cols, m, m) or (rows, cols, F, m, m). The F matrices of a
        pixel count as independent.
    after : array, masked array, Dask array or DataArray
        The same ground on another date.
    looks : float or (float, float), optional
        The equivalent number of looks, above m - 1, of both scenes or of each. By default one
        number is estimated from the pixels that differ least, which needs about half of the scene
        to be unchanged.
    n_jobs : int, optional
        Number of threads. Dask arrays use Dask's scheduler instead.

    Returns
    -------
    masked array or DataArray of shape (rows, cols)
        The p-values; NaN, and masked, where a date has no data or no positive definite matrix.
        A DataArray keeps its georeferencing and has ``attrs["looks"]``. Lazy scenes give a lazy
        result.

    See Also
    --------
    multilook : Gives single-look scenes the full rank that the test needs.

    References
    ----------
    .. [1] K. Conradsen, A. A. Nielsen, J. Schou and H. Skriver, "A test statistic in the complex
       Wishart distribution and its application to change detection in polarimetric SAR data",
       IEEE Transactions on Geoscience and Remote Sensing 41(1), 2003.
    .. [2] R. Lugannani and S. Rice, "Saddle point approximation for the distribution of the sum of
       independent random variables", Advances in Applied Probability 12(2), 1980.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import change_map
    >>> from riemann_sklearn.stats import Wishart
    >>> draws = Wishart(np.eye(3, dtype=complex), 9).rvs(2 * 50 * 50, random_state=0)
    >>> before, after = draws.reshape(2, 50, 50, 3, 3)
    >>> after[:5] *= 20
    >>> changed = change_map(before, after) < 0.001
    >>> print(changed[:5].mean().round(2), changed[5:].mean().round(2))
    1.0 0.0
    """
    check_n_jobs(n_jobs)
    first, second = scenes = as_scene(before, "before"), as_scene(after, "after")
    if first.is_image or first.shape != second.shape:
        raise ValueError(
            "before and after must be matrices (rows, cols, m, m) on one grid; got "
            f"{first.data.shape} and {second.data.shape}. One intensity is scene[..., None, None]."
        )
    check_same_kind(second, first.pixel_shape, first.polarization, "the first date")
    if first.frame is not None and second.frame is not None:
        check_same_grid(first.frame, second.frame, "The two dates")
    n_bands, m, _ = first.pixel_shape
    law = NullLaw(n_bands, m, is_complex=m == 1 or "c" in (s.data.dtype.kind for s in scenes))

    patches = [scene.sample(side=16, count=12) for scene in scenes]
    if m in (3, 4) and law.is_complex and not (first.polarization and second.polarization):
        check_same_basis(patch_means(patches[1]), patch_means(patches[0]), "the first date holds")
    samples = [sample.reshape(-1, *sample.shape[2:]) for sample in patches]
    statistics = _statistics(samples[0], samples[1], share=0.5, corner=None)
    usable = statistics[np.isfinite(statistics)]
    if len(usable) < 0.5 * np.count_nonzero(has_data(samples[0]) & has_data(samples[1])):
        raise ValueError(
            "Most pixels are singular, as those of a single look are. Average both scenes first, "
            "with multilook(scene, window)."
        )
    if looks is None:
        if len(usable) < 50:
            raise ValueError("Too few pixels have data on both dates to estimate looks. Pass it.")
        looks = law.estimate_looks(usable)
    pair = tuple(looks) if isinstance(looks, tuple | list | np.ndarray) else (looks, looks)
    if len(pair) != 2:
        raise ValueError(f"looks must be one number, or one for each date; got {looks!r}.")
    for count in pair:
        check_number("looks", count, m - 1, 2 * MAX_LOOKS, above=True)

    test = functools.partial(_test_tile, law, (float(pair[0]), float(pair[1])))
    values = map_tiles(test, scenes, np.empty(()), n_jobs=n_jobs)
    result = (second if first.frame is None else first).wrap(values, "p_value")
    return result.assign_attrs(looks=looks) if hasattr(result, "assign_attrs") else result


def _test_tile(
    law: NullLaw, looks: tuple[float, float], tile: Tile, before: np.ndarray, after: np.ndarray
) -> np.ndarray:
    return law.p_values(_statistics(before, after, looks[0] / sum(looks), tile.corner), looks)


def _statistics(
    before: np.ndarray, after: np.ndarray, share: float, corner: tuple[int, int] | None
) -> np.ndarray:
    """Return -log Q per look (rows, cols), or NaN. `share` is the first date's share of looks."""
    out = np.empty(before.shape[:2])
    for rows in chunks(len(out), 2 * before[0].size, multiple=1):
        A, B = before[rows], after[rows]
        origin = None if corner is None else (corner[0] + rows.start, corner[1])
        own = share * _log_determinants(A, origin) + (1 - share) * _log_determinants(B, origin)
        with np.errstate(invalid="ignore"):
            pooled = np.float64(share) * A.astype(np.result_type(A, B, float))
            pooled += (1 - share) * B.astype(pooled.dtype)
        out[rows] = _log_determinants(pooled, origin) - own
    return out


def _log_determinants(pixels: np.ndarray, corner: tuple[int, int] | None) -> np.ndarray:
    """Return each pixel's summed log-determinants, or NaN if a matrix is not positive definite."""
    matrices = pixels.reshape(-1, *pixels.shape[2:])
    factors, margins = factors_and_margins(matrices)
    # Single looks may have passed through single precision, whatever their type is now.
    is_definite = margins.min(axis=1) > rank_tolerance(np.dtype("f4"), pixels.shape[-1]) / 4
    if not is_definite.all():
        doubtful = np.flatnonzero(~is_definite & has_data(pixels).ravel())

        def name(row: int, band: int) -> Place:
            if corner is None:
                return Place(row, "A pixel")
            y, x = np.add(corner, divmod(doubtful[row], pixels.shape[1]))
            return Place(row, f"The pixel at (row, column) ({y}, {x})")

        check_hermitian(matrices[doubtful], name)
    logs = np.log(np.where(is_definite[:, None, None], diagonals(factors), np.nan))
    return 2 * np.einsum("nfi->n", logs).reshape(pixels.shape[:2])
