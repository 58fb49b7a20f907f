"""PatchCore (Roth and others, 2022) on a ResNet-18, the peer of `DefectDetector`."""

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from scipy import ndimage
from torch.nn import functional as F

_MEAN, _DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


class PatchCore:
    """Stages 2 and 3, averaged over 3 x 3; the distance to a greedy coreset; a blur of 4 pixels."""

    def __init__(self, n_kept=2000):
        self.n_kept = n_kept
        self.weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))

    def _layer(self, x, convolution, norm, stride=1):
        kernel = self.weights[f"{convolution}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = "running_mean", "running_var", "weight", "bias"
        return F.batch_norm(x, *(self.weights[f"{norm}.{part}"] for part in parts))

    def _block(self, x, name, stride):
        y = self._layer(x, f"{name}.conv1", f"{name}.bn1", stride).relu_()
        if stride > 1:
            x = self._layer(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return self._layer(y, f"{name}.conv2", f"{name}.bn2").add_(x).relu_()

    def _features(self, image):
        x = (torch.tensor(np.atleast_3d(image)).permute(2, 0, 1) - _MEAN) / _DEVIATION
        x = x[None].contiguous(memory_format=torch.channels_last)
        x, stages = F.max_pool2d(self._layer(x, "conv1", "bn1", 2).relu_(), 3, 2, 1), []
        for stage in 1, 2, 3:
            x = self._block(self._block(x, f"layer{stage}.0", min(stage, 2)), f"layer{stage}.1", 1)
            stages.append(x)
        fine, coarse = (F.avg_pool2d(stage, 3, 1, 1) for stage in stages[1:])
        coarse = F.interpolate(coarse, fine.shape[2:], mode="bilinear")
        return torch.cat([fine, coarse], 1)[0].permute(1, 2, 0)

    def fit(self, images):
        points = torch.cat([self._features(image).flatten(0, 1) for image in images])
        generator = torch.Generator().manual_seed(0)
        sketch = points @ torch.randn(points.shape[1], 128, generator=generator)
        norms, gaps, kept = sketch.square().sum(1), torch.full([len(points)], torch.inf), [0]
        for _ in range(min(self.n_kept, len(points)) - 1):
            gaps = gaps.minimum(norms + norms[kept[-1]] - 2 * (sketch @ sketch[kept[-1]]))
            kept.append(int(gaps.argmax()))
        self.gallery = points[kept]
        return self

    def heat_map(self, image):
        features = self._features(image)
        distances = torch.cdist(features.flatten(0, 1), self.gallery).amin(1)
        grid = distances.reshape(1, 1, *features.shape[:2])
        heat = F.interpolate(grid, image.shape[:2], mode="bilinear")[0, 0]
        return ndimage.gaussian_filter(heat.numpy(), 4)
