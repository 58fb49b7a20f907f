"""The mean, the median and Huber centroids."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_lazy_samples
from .._checks.matrices import as_covariances, check_training_samples
from .._checks.parameters import check_loss, check_n_jobs, check_number, check_weights
from .._linalg.groups import Partition
from .._linalg.matrices import with_bands
from .._linalg.streams import as_stream
from ._solver import MAX_ITER, TOL
from .metrics import find_metric


def huber_centroid(
    X: ArrayLike,
    threshold: float | str = "auto",
    loss: str = "huber",
    sample_weight: ArrayLike | None = None,
    *,
    metric: str = "riemann",
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Find a centroid that is nearly as efficient as the mean and as robust as the median.

    It minimises the weighted sum of a loss of the distances d, starting from the median.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices. Each of the F bands gets its own centroid. A memmap or a
        Dask array is read part by part.
    threshold : float or "auto", default="auto"
        The distance T beyond which a sample counts as an outlier. 0 gives the median and
        ``inf`` the mean. "auto" scales the median distance to the median, band by band.
    loss : {"huber", "convex", "tukey"}, default="huber"
        "huber" is Ilea's, d² up to T and Td beyond. "convex" is the textbook one, 2Td - T²
        beyond. "tukey" is the biweight, which ignores samples beyond T.
    sample_weight : array-like of shape (n,), optional
        Non-negative weights.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    tol : float, default=1e-9
        Stop when the reweighted mean of the log maps is about this short. If the metric's
        distances have units, it is relative to the matrices' size.
    max_iter : int, default=500
        Passes over the samples, after which a ``ConvergenceWarning`` is given.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (m, m) or (F, m, m)
        The centroid.

    See Also
    --------
    mean : The limit for a large threshold.
    median : The limit for a small one.

    References
    ----------
    .. [1] I. Ilea, H. Hajri, S. Said, L. Bombrun, C. Germain and Y. Berthoumieu, "An M-estimator
       for robust centroid estimation on the manifold of covariance matrices: performance analysis
       and application to image classification", EUSIPCO, 2016.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import huber_centroid
    >>> X = np.array([0.9, 0.95, 1.0, 1.05, 1.1, 1e6])[:, None, None] * np.eye(2)
    >>> huber_centroid(X).round(1)
    array([[1., 0.],
           [0., 1.]])
    """
    check_loss(threshold, loss)
    check_number("tol", tol, 0)
    check_number("max_iter", max_iter, 1, integer=True)
    check_n_jobs(n_jobs)
    given = as_lazy_samples(X)
    geometry = find_metric(metric, given)
    weights = check_weights(sample_weight, len(given))
    is_arithmetic = metric == "euclid" and threshold == np.inf
    if is_arithmetic and (average := _arithmetic_mean(given, weights)) is not None:
        return average
    partition = Partition.whole(weights)
    samples = check_training_samples(given, n_jobs)
    found = geometry.centroids(
        samples, partition, threshold, loss, tol=tol, max_iter=max_iter, n_jobs=n_jobs
    )
    return found.matrices.reshape(given.shape[1:])


def _arithmetic_mean(samples: Any, weights: np.ndarray) -> np.ndarray | None:
    """Return the mean of samples in memory, unless it shows that some of them are not valid.

    Factorising the samples, or even the mean, would take many times as long as adding them up.
    """
    if as_stream(with_bands(samples), None) is not None:
        return None
    with np.errstate(all="ignore"):
        total = (weights / weights.sum()) @ samples.reshape(len(samples), -1)
    return as_covariances(total.reshape(samples.shape[1:]))


def mean(
    X: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    metric: str = "riemann",
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Find the centre of mass, which minimises the weighted sum of squared distances.

    With ``metric="euclid"``, only the result is checked: it must be finite and Hermitian, and have
    a positive diagonal.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices. Each of the F bands gets its own mean. A memmap or a
        Dask array is read part by part.
    sample_weight : array-like of shape (n,), optional
        Non-negative weights.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    tol : float, default=1e-9
        Stop when the reweighted mean of the log maps is about this short. If the metric's
        distances have units, it is relative to the matrices' size.
    max_iter : int, default=500
        Passes over the samples, after which a ``ConvergenceWarning`` is given.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (m, m) or (F, m, m)
        The mean.

    See Also
    --------
    huber_centroid : A centroid that outliers barely move.

    References
    ----------
    .. [1] M. Moakher, "A differential geometric approach to the geometric mean of symmetric
       positive-definite matrices", SIAM Journal on Matrix Analysis and Applications 26, 2005.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import mean
    >>> mean([np.diag([1.0, 9.0]), np.diag([4.0, 1.0])]).round(9)
    array([[2., 0.],
           [0., 3.]])
    """
    return huber_centroid(
        X,
        np.inf,
        sample_weight=sample_weight,
        metric=metric,
        tol=tol,
        max_iter=max_iter,
        n_jobs=n_jobs,
    )


def median(
    X: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    metric: str = "riemann",
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Find the geometric median, which minimises the weighted sum of distances.

    A median that lies on a sample is returned as that very sample.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices. Each of the F bands gets its own median. A memmap or a
        Dask array is read part by part.
    sample_weight : array-like of shape (n,), optional
        Non-negative weights.
    metric : {"riemann", "logeuclid", "logchol", "wasserstein", "euclid"}, default="riemann"
        The geometry; see :func:`riemann_sklearn.geometry.distance`.
    tol : float, default=1e-9
        Stop when the reweighted mean of the log maps is about this short. If the metric's
        distances have units, it is relative to the matrices' size.
    max_iter : int, default=500
        Passes over the samples, after which a ``ConvergenceWarning`` is given.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (m, m) or (F, m, m)
        The median.

    See Also
    --------
    huber_centroid : As robust, and more efficient.

    References
    ----------
    .. [1] P. T. Fletcher, S. Venkatasubramanian and S. Joshi, "The geometric median on Riemannian
       manifolds with application to robust atlas estimation", NeuroImage 45, 2009.
    .. [2] Y. Vardi and C.-H. Zhang, "The multivariate L1-median and associated data depth", PNAS
       97, 2000.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import median
    >>> median([np.eye(2), 2 * np.eye(2), 100 * np.eye(2)])
    array([[2., 0.],
           [0., 2.]])
    """
    return huber_centroid(
        X,
        0.0,
        sample_weight=sample_weight,
        metric=metric,
        tol=tol,
        max_iter=max_iter,
        n_jobs=n_jobs,
    )
