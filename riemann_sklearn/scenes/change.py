"""Where and when a scene changed."""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._checks.parameters import check_n_jobs, check_number
from .._rasters.frames import is_data_array, time_axis
from ._changed_regions import GAP, RegionFinder, reach
from ._dates import Dates
from ._pixel_tests import GaussianTest, PixelTest
from ._wishart_test import WishartTest


def detect_change(
    before: Any,
    after: Any,
    *,
    sensor: str = "auto",
    decibels: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Map the regions that changed between two dates, with no labels and nothing to tune.

    Radar dates are compared by their log-ratio [1]_, so a gain between them is no change. Optical
    dates are compared by multivariate alteration detection [2]_, so no gain, offset or mixing of
    their bands is. Regions are kept where the noise of the unchanged ground cannot explain them.
    Small ones must also change half as much as the scene's main change. If most of the scene
    changed, the dates may be refused.

    Parameters
    ----------
    before : array, masked array, Dask array or DataArray
        An image (rows, cols) or (rows, cols, bands), or radar matrices (rows, cols, m, m) or
        (rows, cols, F, m, m). Radar may be amplitudes, powers or decibels, also of a single look.
    after : array, masked array, Dask array or DataArray
        The same ground on another date. If both have coordinates, it is put on the first's grid.
    sensor : {"auto", "radar", "optical"}, default="auto"
        "auto" means radar for matrices, bands named as polarisations, ``decibels=True``, and one or
        two unnamed bands of powers or decibels. All else is optical.
    decibels : bool or "auto", default="auto"
        Whether radar images are in decibels. By default they are if most values are negative.
    n_jobs : int, optional
        Number of threads. Dask arrays use Dask's scheduler instead.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    masked array or DataArray of shape (rows, cols)
        True where the scene changed, and masked where a date has no data. A DataArray has no mask,
        so it holds 1, 0 and the no-data value 255, and has ``attrs["sensor"]``. Lazy scenes give a
        lazy result.

    See Also
    --------
    change_map : Gives each pixel a p-value instead, for two dates or many.

    References
    ----------
    .. [1] E. Rignot and J. van Zyl, "Change detection techniques for ERS-1 SAR data", IEEE
       Transactions on Geoscience and Remote Sensing 31(4), 1993.
    .. [2] A. A. Nielsen, "The regularized iteratively reweighted MAD method for change detection in
       multi- and hyperspectral data", IEEE Transactions on Image Processing 16(2), 2007.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import detect_change
    >>> before, after = np.random.default_rng(0).gamma(4, size=(2, 100, 100))
    >>> after[20:40, 30:80] /= 10
    >>> changed = detect_change(before, after)
    >>> print(changed[20:40, 30:80].mean().round(1), changed.mean().round(2))
    1.0 0.1
    """
    check_n_jobs(n_jobs)
    dates = Dates.read([before, after], sensor, decibels, n_patches=16)
    if len(dates.sample) != 2:
        raise ValueError(
            f"before and after hold {len(dates.sample)} dates. Pick two, as with "
            "scene.isel(time=0), or test them all with change_map."
        )
    finder = RegionFinder.fit(dates)
    halo = reach(dates.sample.shape[-1] if dates.sensor == "radar" else 0)
    codes = dates.map(finder.find, np.uint8, halo=halo, n_jobs=n_jobs, verbose=verbose)
    result = dates.wrap(codes, "changed", gap=GAP)
    return result if is_data_array(result) else result.astype(bool)


def change_map(
    before: Any,
    after: Any = None,
    looks: float | Sequence[float] | None = None,
    *,
    sensor: str = "auto",
    decibels: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Test, pixel by pixel, whether two or more dates differ by more than noise.

    Call it as ``change_map(before, after, looks)`` or as ``change_map(dates, looks)``. Of the
    pixels that did not change, a share α gets a p-value below α. The dates must be registered.

    For radar this is the likelihood-ratio test for k Wishart matrices Aᵢ with n looks each and the
    mean Ā: ``log Q = n * Σ (log det Aᵢ - log det Ā)``. The dates must be calibrated alike. Optical
    dates are mapped onto one of them as in `detect_change`, and get a chi-squared test.

    Parameters
    ----------
    before : array, masked array, Dask array, DataArray or list of those
        The first date, or all dates as a list or along a time axis. A date is an image
        (rows, cols) or (rows, cols, bands), or multilooked matrices (rows, cols, m, m) or (rows,
        cols, F, m, m). Radar images hold powers or decibels. Their bands, the F matrices, and
        blocks with only zeros between them count as independent.
    after : array, masked array, Dask array or DataArray, optional
        The second date. Dates with coordinates are put on the first one's grid.
    looks : float or sequence of float, optional
        The equivalent number of looks, above m - 1, of all dates or of each. By default one
        number is estimated from the pixels that differ least.
    sensor : {"auto", "radar", "optical"}, default="auto"
        As in `detect_change`. Stating `looks` means radar too.
    decibels : bool or "auto", default="auto"
        Whether radar images are in decibels. By default they are if most values are negative.
    n_jobs : int, optional
        Number of threads. Dask arrays use Dask's scheduler instead.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    masked array or DataArray of shape (rows, cols)
        The p-values; NaN, and masked, where fewer than two dates have data, or a positive definite
        matrix. A DataArray keeps its georeferencing, and has ``attrs["sensor"]`` and, for radar,
        ``attrs["looks"]``. Lazy scenes give a lazy result.

    See Also
    --------
    change_dates : Tells when each pixel changed.
    detect_change : Gives a map of the changed regions, also for real ground and single looks.
    multilook : Gives single-look matrices the full rank that the test needs.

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
    if hasattr(after, "data_vars") or np.ndim(after) > 1 or isinstance(after, str | os.PathLike):
        before = [before, after]
    elif after is not None:
        looks = after
    dates, test = _fit_test(before, looks, sensor, decibels)
    values = dates.map(test.p_values, float, n_jobs=n_jobs, verbose=verbose)
    result = dates.wrap(values, "p_value")
    if isinstance(test, WishartTest) and is_data_array(result):
        result.attrs["looks"] = test.looks[0] if looks is None else looks
    return result


def _fit_test(given: Any, looks: Any, sensor: str, decibels: bool | str) -> tuple[Dates, PixelTest]:
    if looks is not None and sensor == "optical":
        raise ValueError('Only radar has looks. Leave them out, or set sensor="radar".')
    is_radar = looks is not None and sensor == "auto"
    dates = Dates.read(given, "radar" if is_radar else sensor, decibels, n_patches=6)
    if dates.sensor == "optical":
        return dates, GaussianTest.fit(dates)
    return dates, WishartTest.fit(dates.noisy(), looks)


def change_dates(
    dates: Any,
    looks: float | Sequence[float] | None = None,
    *,
    significance: float = 0.01,
    sensor: str = "auto",
    decibels: bool | str = "auto",
    n_jobs: int | None = None,
    verbose: bool = False,
) -> Any:
    """Tell when each pixel changed.

    Where `change_map` finds change, the dates are cut in two at the likeliest place. So a pixel
    that changed several times gets its clearest change.

    Parameters
    ----------
    dates : list of scenes, or DataArray with a time axis
        The dates, in any form that `change_map` takes. Without time stamps, they must be in order.
    looks : float or sequence of float, optional
        The equivalent number of looks, as in `change_map`.
    significance : float, default=0.01
        The share of unchanged pixels that get a date.
    sensor : {"auto", "radar", "optical"}, default="auto"
        As in `change_map`.
    decibels : bool or "auto", default="auto"
        Whether radar images are in decibels. By default they are if most values are negative.
    n_jobs : int, optional
        Number of threads. Dask arrays use Dask's scheduler instead.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    masked array or DataArray of shape (rows, cols)
        The index in `dates` of the first date beyond the change, as seen from index 0, or 0 if
        there was none. So if the newest come first, it is the last date before the change. Pixels
        with fewer than two dates are masked, or hold the no-data value -1.

    See Also
    --------
    change_map : Gives the p-values.

    References
    ----------
    .. [1] K. Conradsen, A. A. Nielsen and H. Skriver, "Determining the points of change in time
       series of polarimetric SAR data", IEEE Transactions on Geoscience and Remote Sensing 54(5),
       2016.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn import change_dates
    >>> dates = np.random.default_rng(0).gamma(9, size=(12, 40, 40))
    >>> dates[7:, :10] *= 8
    >>> when = change_dates(list(dates))
    >>> print(when[5, 5], when[30, 30])
    7 0
    """
    check_n_jobs(n_jobs)
    check_number("significance", significance, 0, 1, above=True)
    read, test = _fit_test(dates, looks, sensor, decibels)
    time = time_axis(dates) if is_data_array(dates) else None
    is_dated = time and dates[time].dtype.kind == "M"
    order = np.argsort(dates[time].values if is_dated else range(len(read.sample)), kind="stable")
    find = functools.partial(test.dates, significance, order)
    values = read.map(find, np.int16, n_jobs=n_jobs, verbose=verbose)
    return read.wrap(values, "change_date", gap=-1)
