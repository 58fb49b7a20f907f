"""The mean, the median and Huber centroids."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .._checks.arrays import as_samples
from .._checks.matrices import check_batch
from .._checks.parameters import check_n_jobs, check_number, check_weights
from ._groups import Groups
from ._robust import MAX_ITER, TOL, check_loss, find_centroids


def huber_centroid(
    X: ArrayLike,
    threshold: float | str = "auto",
    loss: str = "huber",
    sample_weight: ArrayLike | None = None,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Find a centroid that is nearly as efficient as the mean and as robust as the median.

    It minimises the weighted sum of a loss of the distances d, starting from the median.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices. Each of the F bands gets its own centroid.
    threshold : float or "auto", default="auto"
        The distance T beyond which a sample counts as an outlier. 0 gives the median and
        ``inf`` the mean. "auto" scales the median distance to the median, band by band.
    loss : {"huber", "convex", "tukey"}, default="huber"
        "huber" is Ilea's, d² up to T and Td beyond. "convex" is the textbook one, 2Td - T²
        beyond. "tukey" is the biweight, which ignores samples beyond T.
    sample_weight : array-like of shape (n,), optional
        Non-negative weights.
    tol : float, default=1e-9
        Stop when the norm of the reweighted mean of the log maps is below this.
    max_iter : int, default=500
        Passes over the samples, after which a ``ConvergenceWarning`` is given.
    n_jobs : int, optional
        Number of threads.

    Returns
    -------
    ndarray of shape (m, m) or (F, m, m)
        The centroid.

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
    samples = as_samples(X)
    groups = Groups.from_weights(check_weights(sample_weight, len(samples))[None])
    batch = check_batch(samples, n_jobs=n_jobs)
    found = find_centroids(
        batch, groups, threshold, loss, tol=tol, max_iter=max_iter, n_jobs=n_jobs
    )
    return found.matrices.reshape(samples.shape[1:])


def mean(
    X: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Find the centre of mass, which minimises the weighted sum of squared distances.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices. Each of the F bands gets its own mean.
    sample_weight, tol, max_iter, n_jobs
        As in :func:`huber_centroid`.

    Returns
    -------
    ndarray of shape (m, m) or (F, m, m)
        The mean.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import mean
    >>> mean([np.diag([1.0, 9.0]), np.diag([4.0, 1.0])]).round(9)
    array([[2., 0.],
           [0., 3.]])
    """
    return huber_centroid(
        X, np.inf, sample_weight=sample_weight, tol=tol, max_iter=max_iter, n_jobs=n_jobs
    )


def median(
    X: ArrayLike,
    sample_weight: ArrayLike | None = None,
    *,
    tol: float = TOL,
    max_iter: int = MAX_ITER,
    n_jobs: int | None = None,
) -> np.ndarray:
    """Find the geometric median, which minimises the weighted sum of distances.

    A median that lies on a sample is returned as that very sample.

    Parameters
    ----------
    X : array-like of shape (n, m, m) or (n, F, m, m)
        Positive definite matrices. Each of the F bands gets its own median.
    sample_weight, tol, max_iter, n_jobs
        As in :func:`huber_centroid`.

    Returns
    -------
    ndarray of shape (m, m) or (F, m, m)
        The median.

    Examples
    --------
    >>> import numpy as np
    >>> from riemann_sklearn.geometry import median
    >>> median([np.eye(2), 2 * np.eye(2), 100 * np.eye(2)])
    array([[2., 0.],
           [0., 2.]])
    """
    return huber_centroid(
        X, 0.0, sample_weight=sample_weight, tol=tol, max_iter=max_iter, n_jobs=n_jobs
    )
