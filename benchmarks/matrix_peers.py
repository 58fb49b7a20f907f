"""Every route to a distance or a mean that we know of. Those on torch run if it is installed."""

import importlib.util
from functools import partial

import numpy as np
from pyriemann.geometry.distance import distance_riemann
from pyriemann.geometry.mean import mean_riemann


def adjoint(X):
    return X.conj().swapaxes(-1, -2)


def numpy_distance(X, A):
    whitener = np.linalg.inv(np.linalg.cholesky(A))
    return np.linalg.norm(np.log(np.linalg.eigvalsh(whitener @ X @ adjoint(whitener))), axis=-1)


def numpy_mean(X, tol):
    """Take Newton steps, with the exact Hessian from the eigenvectors, in single precision."""
    root = np.linalg.cholesky(X.mean(axis=0))
    single = np.complex64 if np.iscomplexobj(X) else np.float32
    while True:
        whitener = np.linalg.inv(root)
        values, axes = np.linalg.eigh(whitener @ X @ adjoint(whitener))
        logs = np.log(values)
        pull = (axes * logs[:, None] @ adjoint(axes)).mean(axis=0)
        step, size = pull, np.linalg.norm(pull)
        if size > tol:
            gaps = np.abs(logs[:, None] - logs[:, :, None]) / 2 + 1e-9
            step = size * _solve(
                axes.astype(single), (gaps / np.tanh(gaps)).astype(np.float32), pull / size
            )
        values, axes = np.linalg.eigh(step)
        root = root @ (axes * np.exp(values / 2))
        if size <= tol:
            return root @ adjoint(root)


def _solve(axes, gains, pull):
    """Take two steps of conjugate gradients."""
    step, left, direction = 0, pull, pull
    for _ in range(2):
        image = (
            axes @ (adjoint(axes) @ direction.astype(axes.dtype) @ axes * gains) @ adjoint(axes)
        ).mean(axis=0, dtype=pull.dtype)
        before = np.vdot(left, left).real
        length = before / np.vdot(direction, image).real
        step, left = step + length * direction, left - length * image
        direction = left + np.vdot(left, left).real / before * direction
    return step


def _on_torch(*arrays):
    import torch

    torch.set_num_threads(1)
    return [torch.from_numpy(array) for array in arrays]


def distances(X, A):
    routes = {"pyRiemann": partial(distance_riemann, X, A), "NumPy": partial(numpy_distance, X, A)}
    if importlib.util.find_spec("torch"):
        routes["pyRiemann on torch"] = partial(distance_riemann, *_on_torch(X, A))
    if importlib.util.find_spec("spd_learn") and not np.iscomplexobj(X):
        from spd_learn.functional import airm_distance

        routes["spd_learn"] = partial(airm_distance, *_on_torch(A, X))
    return routes


def means(X, tol):
    routes = {"pyRiemann": partial(mean_riemann, X, tol=tol), "NumPy": partial(numpy_mean, X, tol)}
    if importlib.util.find_spec("torch"):
        routes["pyRiemann on torch"] = partial(mean_riemann, *_on_torch(X), tol=tol)
    return routes
