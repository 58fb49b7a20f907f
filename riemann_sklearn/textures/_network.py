"""Pretrained networks, by name. No other module imports torch or transformers."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.estimator import StackEstimator
from .._checks.errors import SampleError, sample_at

#: Two copies of one network answer alike to within this share, on any device.
_SAME_ANSWER = 0.01
#: How pixels are standardised for a network that does not say.
_IMAGENET_COLOURS = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def from_0_to_1(image: np.ndarray, row: int) -> np.ndarray:
    """Return an image (h, w, channels) as a network takes it, or say why it cannot."""
    if image.shape[2] not in (1, 3):
        raise SampleError(
            sample_at(row),
            f"has {image.shape[2]} channels, but a network takes grey or RGB. Put the channels on "
            "the last axis, without alpha. A single image goes in a list: [image].",
        )
    if image.dtype.kind == "u":
        return image / np.iinfo(image.dtype).max
    if not (image.min() >= -1 and image.max() <= 2):  # Noise and resampling overshoot a little.
        raise SampleError(
            sample_at(row),
            f"has values from {image.min():.3g} to {image.max():.3g}, but a network takes finite "
            "ones on the scale from 0 to 1. Divide them by the value of white.",
        )
    return image


class Network:
    """A backbone of transformers, cut to some of its blocks.

    `depths` are shares of the network's depth: 0.5 is block 6 of 12, or stage 2 of 4.
    """

    def __init__(self, name: str | os.PathLike[str], depths: Sequence[float], device: str) -> None:
        try:
            import torch
            from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig, ImageProcessingMixin
        except ImportError as error:
            raise ImportError(
                f"A network needs the networks extra: pip install '.[networks]' ({error})."
            ) from None
        source = os.path.expanduser(name)
        try:
            config = AutoConfig.from_pretrained(source)
            # ``AutoBackbone`` would ask the hub even about a folder.
            backbone: Any = MODEL_FOR_BACKBONE_MAPPING[type(config)]
            self.blocks = sorted({math.ceil(d * (len(config.stage_names) - 1)) for d in depths})
            self._model = backbone.from_pretrained(source, out_indices=self.blocks)
        except Exception as error:  # The hub, the configuration and the weights each have theirs.
            raise ValueError(
                f"The network {source!r} cannot be loaded. Name a model of the Hugging Face hub "
                "that transformers has a backbone for, such as 'facebook/dinov2-small', or a "
                f"folder with its files. The cause: {str(error).splitlines()[0]}"
            ) from error
        settings = dict(_IMAGENET_COLOURS)
        with contextlib.suppress(OSError):  # ``save_pretrained`` of a model writes none.
            settings |= ImageProcessingMixin.get_image_processor_dict(source)[0]
        self._mean, self._deviation = (
            torch.tensor(settings[key]).reshape(-1, 1, 1) for key in _IMAGENET_COLOURS
        )
        try:
            self._model.to(device, torch.float32)
        except (AssertionError, RuntimeError) as error:
            raise ValueError(f"device={device!r} cannot be used: {error}") from None

    def feature_maps(
        self, images: np.ndarray, shape: tuple[int, int] | None = None
    ) -> list[np.ndarray]:
        """Return each block's maps (n, rows, columns, features), which span the whole images.

        `images` (n, h, w, 1 or 3) run from 0 to 1. They are resized to `shape`, if one is given.
        """
        import torch

        # A transformer would drop the pixels beyond its last whole patch.
        step = np.max(getattr(self._model.config, "patch_size", 1))
        sides = [int(step * max(round(side / step), 1)) for side in shape or images.shape[1:3]]
        with torch.inference_mode():
            pixels = torch.from_numpy(np.array(images, np.float32)).permute(0, 3, 1, 2)
            pixels = torch.nn.functional.interpolate(pixels, sides, mode="bicubic", antialias=True)
            pixels = ((pixels - self._mean) / self._deviation).to(self._model.device)
            maps = self._model(pixels).feature_maps
            return [block.permute(0, 2, 3, 1).cpu().numpy() for block in maps]

    def fingerprint(self) -> np.ndarray:
        """Return the mean features of a fixed image.

        A hash of the weights would change whenever transformers lays them out another way.
        """
        image = np.sin(np.arange(64 * 64 * 3) ** 1.5).reshape(1, 64, 64, 3) / 2 + 0.5
        return np.concatenate([maps.mean(axis=(0, 1, 2)) for maps in self.feature_maps(image)])


class NetworkEstimator(StackEstimator):
    """An estimator that stores its network's name and fingerprint, and never its weights."""

    network: Any
    device: str
    #: The blocks that the estimator reads, as `Network` takes them.
    _depths: Sequence[float]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "_loaded"}

    def _fit_network(self) -> Network:
        """Load the network anew, and note which one it is."""
        network = Network(self.network, self._depths, self.device)
        self.fingerprint_ = network.fingerprint()
        self._loaded = (self.network, self.device), network
        return network

    def _fitted_network(self) -> Network:
        """Return the network that `fit` used, which is loaded again after a move or a pickling."""
        self._check_fitted()
        settings, network = vars(self).get("_loaded", (None, None))
        if settings != (self.network, self.device):
            network = Network(self.network, self._depths, self.device)
            found, known = network.fingerprint(), self.fingerprint_
            tolerance = _SAME_ANSWER * np.linalg.norm(known)
            if found.shape != known.shape or not np.linalg.norm(found - known) <= tolerance:
                raise ValueError(
                    f"The network {str(self.network)!r} is different from the one that this model "
                    "was fitted with. Put that one back, or fit the model again."
                )
            self._loaded = (self.network, self.device), network
        return network
