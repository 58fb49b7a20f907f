"""Pretrained networks, by name. No other module imports torch or transformers."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.estimator import StackEstimator
from .._checks.errors import SampleError, sample_at

#: Two copies of one network answer alike to within this share, on any device.
_SAME_ANSWER = 0.01
#: The side of the images that most networks are trained on.
USUAL_SIDE = 224
#: The settings of an image processor that are obeyed, and ImageNet's for those that it lacks.
_PROCESSOR_DEFAULTS = {
    "do_rescale": True,
    "rescale_factor": 1 / 255,
    "do_normalize": True,
    "image_mean": [0.485, 0.456, 0.406],
    "image_std": [0.229, 0.224, 0.225],
    "size": USUAL_SIDE,
}
#: A sound checkpoint may lack these: the identity norms that a backbone adds to a classifier's
#: stages, and what only training uses.
_OPTIONAL_WEIGHTS = ("hidden_states_norms", "mask_token", "num_batches_tracked")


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


def _read_processor(source: str) -> dict[str, Any]:
    """Return the settings of the network's image processor, with `size` as that of its output."""
    from transformers import ImageProcessingMixin

    try:
        stated = ImageProcessingMixin.get_image_processor_dict(source)[0]
    except OSError:
        if os.path.exists(os.path.join(source, "preprocessor_config.json")):
            raise
        stated = {}  # ``save_pretrained`` of a model writes none.
    if stated.get("do_center_crop") and stated.get("crop_size"):
        stated["size"] = stated["crop_size"]
    if isinstance(stated.get("size"), dict):
        stated["size"] = stated["size"].get("shortest_edge") or stated["size"].get("height")
    return {
        key: default if stated.get(key) is None else stated[key]
        for key, default in _PROCESSOR_DEFAULTS.items()
    }


class Network:
    """A backbone of transformers, cut to some of its blocks.

    `depths` are shares of the network's depth: 0.5 is block 6 of 12, or stage 2 of 4. `settings`
    replace those of its image processor. Only transformers' own code is run, never the model's.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        depths: Sequence[float],
        device: str,
        settings: dict[str, Any] | None = None,
    ) -> None:
        try:
            import torch
            from transformers import MODEL_FOR_BACKBONE_MAPPING, AutoConfig
        except ImportError as error:
            raise ImportError(
                f"A network needs the networks extra: pip install '.[networks]' ({error})."
            ) from None
        source = os.path.expanduser(name)
        try:
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
            # ``AutoBackbone`` would ask the hub even about a folder.
            backbone: Any = MODEL_FOR_BACKBONE_MAPPING[type(config)]
            self.blocks = sorted({math.ceil(d * (len(config.stage_names) - 1)) for d in depths})
            self._model, loading = backbone.from_pretrained(
                source,
                out_indices=self.blocks,
                output_loading_info=True,
                attn_implementation=None,  # A configuration may name a kernel on the hub.
            )
            self.settings = _read_processor(source) | (settings or {})
        except Exception as error:  # The hub, the configuration and the weights each have theirs.
            raise ValueError(
                f"The network {source!r} cannot be loaded. Name a model of the Hugging Face hub "
                "that transformers has a backbone for, such as 'facebook/dinov2-small', or a "
                f"folder with its files. The cause: {str(error).splitlines()[0]}"
            ) from error
        missing = [
            key
            for key in loading["missing_keys"]
            if not any(part in key for part in _OPTIONAL_WEIGHTS)
        ]
        if missing:
            raise ValueError(
                f"The checkpoint of the network {source!r} lacks {len(missing)} of its weights, "
                f"such as {min(missing)!r}, which would be random. Save the network itself with "
                "save_pretrained, and not a module that wraps it."
            )
        try:
            self._model.to(device, torch.float32)
        except (AssertionError, RuntimeError) as error:
            raise ValueError(f"device={device!r} cannot be used: {error}") from None

    def _processed(self, pixels: Any) -> Any:
        """Rescale and normalise a tensor (n, 1 or 3, h, w) from 0 to 1, as the processor would."""
        settings = self.settings
        white = 255 * (settings["rescale_factor"] if settings["do_rescale"] else 1)
        pixels = white * pixels.expand(-1, 3, -1, -1)
        if not settings["do_normalize"]:
            return pixels
        mean = pixels.new_tensor(settings["image_mean"]).reshape(-1, 1, 1)
        return (pixels - mean) / pixels.new_tensor(settings["image_std"]).reshape(-1, 1, 1)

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
            maps = self._model(self._processed(pixels).to(self._model.device)).feature_maps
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
        self.fingerprint_, self._processor_settings = network.fingerprint(), network.settings
        self._loaded = (self.network, self.device), network
        return network

    def _fitted_network(self) -> Network:
        """Return the network that `fit` used, which is loaded again after a move or a pickling."""
        self._check_fitted()
        place, network = vars(self).get("_loaded", (None, None))
        if place != (self.network, self.device):
            network = Network(self.network, self._depths, self.device, self._processor_settings)
            found, known = network.fingerprint(), self.fingerprint_
            tolerance = _SAME_ANSWER * np.linalg.norm(known)
            if found.shape != known.shape or not np.linalg.norm(found - known) <= tolerance:
                raise ValueError(
                    f"The network {str(self.network)!r} is different from the one that this model "
                    "was fitted with. Put that one back, or fit the model again."
                )
            self._loaded = (self.network, self.device), network
        return network
