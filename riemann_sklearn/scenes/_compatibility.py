"""Refusing a scene that was not made as the training scenes were."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from .._rasters.polarimetry import DUAL, change_basis, to_pauli
from .._rasters.scene import Scene, has_data


def describe(pixel_shape: tuple[int, ...]) -> str:
    """Say in words what a pixel holds."""
    if len(pixel_shape) == 1:
        return f"an image with {pixel_shape[0]} channel{'s' * (pixel_shape[0] > 1)}"
    count, m, _ = pixel_shape
    return f"a scene with {count} matri{'ces' if count > 1 else 'x'} of {m} x {m} a pixel"


def check_same_kind(
    scene: Scene, pixel_shape: tuple[int, ...], polarization: str | None, other: str
) -> None:
    """Refuse another polarisation, as far as both are known, and another shape of pixel."""
    pair = {scene.polarization, polarization}
    if (
        None not in pair
        and len(pair) > 1
        and (DUAL not in pair or scene.pixel_shape != pixel_shape)
    ):
        raise ValueError(
            f"The scene's polarisation is {scene.polarization}, but that of {other} is "
            f"{polarization}. Use scenes of one polarisation; if a product states the wrong one, "
            "pass the right one to open_scene."
        )
    if scene.pixel_shape != pixel_shape:
        raise ValueError(
            f"This is {describe(scene.pixel_shape)}, but {other} is {describe(pixel_shape)}. "
            "Use scenes with the same channels, and the same polarisation."
        )


def patch_means(patches: np.ndarray) -> np.ndarray:
    """Return the mean pixel of each patch (n, rows, cols, ...) that has no gap."""
    whole = has_data(patches.reshape(len(patches), -1, *patches.shape[3:])).all(axis=1)
    return patches[whole].mean(axis=(1, 2), dtype=np.result_type(patches, float))


def check_same_range(means: np.ndarray, training_means: np.ndarray) -> None:
    """Refuse an image on another scale, such as 0 to 255 for 0 to 1, given both `patch_means`."""
    ours, theirs = abs(means).max(initial=0), abs(training_means).max(initial=0)
    if ours and theirs and not 1 / 50 < ours / theirs < 20:
        raise ValueError(
            f"The image's values reach about {ours:.3g}, and those of the training images "
            f"{theirs:.3g}. Put both on one scale, as datasets.read_image does."
        )


def check_same_basis(
    means: np.ndarray, training_means: np.ndarray, other: str = "the model learned from"
) -> None:
    """Refuse C3 for T3 or the reverse, which a bare array does not declare.

    It shows in the `patch_means`: they resemble the training set's only after conversion.
    """
    if min(len(means), len(training_means)) < 8:
        return

    def distances(matrices: np.ndarray) -> np.ndarray:
        ours, theirs = (
            (X / np.einsum("nfii->nf", X)[..., None, None]).astype(complex).reshape(len(X), -1)
            for X in (matrices, training_means)
        )
        return cdist(ours.view(float), theirs.view(float))

    pauli = to_pauli(means.shape[-1])
    as_given, *converted = (
        np.median(distances(change_basis(means.astype(complex), unitary)).min(axis=1))
        for unitary in (np.eye(len(pauli)), pauli, pauli.conj().T)
    )
    # A match must also be close. Painted labels give overlapping patches, whose nearest
    # neighbours are copies, so closeness is measured by the nearest tenth.
    usual = np.median(np.quantile(distances(training_means), 0.1, axis=1))
    if min(converted) < min(0.6 * as_given, 2 * usual):
        ours, theirs = "CT" if converted[0] < converted[1] else "TC"
        raise ValueError(
            f"The scene looks like {ours}{len(pauli)} matrices, but {other} "
            f"{theirs}{len(pauli)}. Read both with open_scene, or with read_polsarpro(folder, "
            "basis='T'), which give one basis."
        )
