"""Finding the regions that changed between two dates, without labels.

The sensor's model gives each pixel a difference, and the steps that follow are shared. The mean
difference in a window tells where change is beyond doubt. A narrow window then draws the outline
where the change has half of its height, since that is where a blurred edge was before the blur.

That height is the one of the scene's main change, which keeps out the small, faint differences that
real ground has everywhere. Stronger regions, and weaker ones that are broad, have their own.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.special import chdtri

from ._alteration import Alteration
from ._dates import Dates
from ._log_ratio import LogRatio, look_radius
from ._noise import CHANCE, Noise, blur, window_area, window_means

#: The standard deviations of the windows for outlines and for the local noise, in pixels.
_NARROW, _WIDE = 1.0, 2.5
#: How many pixels a region may reach beyond its certain part.
_GROWTH = 16
#: A weak change is broad if it is certain throughout a square of this radius.
_BROAD = 5
#: Weak changes become the main one if they cover this share of the scene. Bern's cover 2%.
_WIDESPREAD = 0.05
#: The most of a scene that may be unlike noise: half of it, and the windows' rim around that.
_MOST_CHANGED = 0.6


@dataclass(frozen=True)
class RegionFinder:
    """What a sample tells about two dates. Heights are in standard deviations of the `noise`."""

    model: LogRatio | Alteration
    #: That of the windows' mean differences.
    noise: Noise
    #: The mean square of one unchanged pixel's difference, and the height of the main change.
    baseline: float
    height: float = 0

    @classmethod
    def fit(cls, dates: Dates) -> RegionFinder:
        """Learn from the sample of two dates, and refuse them if most of the ground changed."""
        is_noisy = is_used = dates.is_noisy.all(axis=0)
        model: LogRatio | Alteration
        if dates.sensor == "radar":
            model = LogRatio.fit(*dates.noisy())
        else:
            model, is_used = Alteration.fit(*dates.noisy())
        planes = model.differences(*dates.sample, None)
        used = np.where(is_used, planes, np.nan)
        noise = Noise.fit(*window_means(used, model.window))
        means = blur(used, model.window, stride=4)
        is_unchanged = noise.squares(means.T) <= noise.limit**2
        squares = noise.squares(planes[:, ::4, ::4].T[is_unchanged])
        finder = cls(model, noise, float(squares.sum() / max(len(squares), 1)))
        heights, is_certain, _ = finder._measure(planes)
        is_mostly_changed = np.mean(heights[is_noisy] > 0) > _MOST_CHANGED
        uncorrected = np.where(is_noisy, model.uncorrected(*dates.sample, planes), np.nan)
        if is_mostly_changed or _may_be_inverted(uncorrected, is_certain, model.window):
            raise ValueError(
                "Most of the scene seems to have changed, so its unchanged ground cannot be told "
                "for sure. Include more of that ground, and mask any clouds. If instead the dates "
                "are calibrated differently, bring them to one scale first."
            )
        # A fill is no change of the ground, but a flood that is black in places is.
        is_ground = ~_dilate(~_dilate(is_noisy, _BROAD), 2 * _BROAD)
        height = _main_height(
            heights * is_ground, is_certain & is_ground, noise.limit, is_noisy.sum()
        )
        return replace(finder, height=height)

    def find(self, planes: np.ndarray) -> np.ndarray:
        """Tell which pixels changed, given the model's differences."""
        heights, is_certain, lengths = self._measure(planes)
        peaks, limit = _dilate(heights, 1), self.noise.limit
        height = min(self.height, self.model.highest * limit)
        # At an edge, the peak among a pixel's neighbours has about 0.8 of the full height.
        cuts = np.clip(peaks / 0.8, height, self.height) / 2
        cores = ~_dilate(~is_certain | (peaks > height), _BROAD)
        if cores.any():
            sides = 0, 4 * _BROAD + 1, 4 * _BROAD + 1
            counts, sums = ndimage.uniform_filter([cores, cores * lengths], sides)
            np.divide(sums, 2 * counts, cuts, where=_dilate(cores, 2 * _BROAD))
        # A stronger region ends at half of its own peaks, less an allowance for their noise.
        is_high = heights > np.maximum(cuts, peaks / 2 - limit / 4)
        # A window beside a strong change is certain too, but its own middle is low.
        seeds = is_certain & is_high & (heights > lengths / 2)
        return ndimage.binary_dilation(seeds, np.ones((3, 3)), _GROWTH, is_high)

    def _measure(self, planes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the heights, where change is certain, and the lengths of the windows' means."""
        noise, window, is_known = self.noise, self.model.window, ~np.isnan(planes[0])
        white = np.tensordot(noise.whitening.astype("f4"), planes, 1)
        white -= (noise.whitening @ noise.centre).astype("f4")[:, None, None]
        white[:, ~is_known] = 0
        means = blur(white, window)
        lengths = np.sqrt(_dot(means, means))
        shares = {
            sigma: blur(is_known.astype("f4"), sigma).clip(1e-3) for sigma in (_NARROW, _WIDE)
        }
        if isinstance(self.model, LogRatio):
            # Speckle swamps a narrow window, so only its part along the wide one's mean counts.
            heights = blur(_dot(white, means) / lengths.clip(1e-9), _NARROW) / shares[_NARROW]
        else:
            # Roofs and roads change in all directions at once. Lengths gain 1.5 points on Taizhou.
            heights = blur(np.sqrt(_dot(white, white)), _NARROW) / shares[_NARROW]
            heights = np.sqrt(np.maximum(heights**2 - self.baseline, 0))
        lengths /= np.sqrt(shares[window])  # The noise of a sum grows with the root of its pixels.
        # Some ground is noisier than the rest. The scatter of its pixels tells by how much a mean
        # varies more there. For certainty, all of that excess may lie in one direction.
        means *= is_known / shares[window]
        white -= means
        variances = blur(_dot(white, white), _WIDE) / shares[_WIDE] / (window_area(window) - 3)
        excess = np.maximum(variances - noise.rank, 0)
        is_calm = lengths**2 <= noise.calm**2 * (1 + excess / noise.rank)
        is_certain = lengths**2 > noise.limit**2 + float(chdtri(1, CHANCE)) * excess
        return heights * (is_known & ~is_calm), is_certain & is_known, lengths


def reach(m: int) -> int:
    """Return how far away a pixel with m x m matrices can still touch the result."""
    return look_radius(m) + 2 * round(3 * _WIDE) + 1 + 3 * _BROAD + _GROWTH


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("dyx,dyx->yx", first, second)


def _dilate(plane: np.ndarray, radius: int) -> np.ndarray:
    """Return the maxima over squares, as ``ndimage.maximum_filter`` does, but faster."""
    for _ in "rows", "columns":
        padded = np.pad(plane, radius, "edge")[:, radius:-radius]
        shifted = (padded[k : k + len(plane)] for k in range(2 * radius + 1))
        plane = functools.reduce(np.maximum, shifted).T
    return plane


def _main_height(heights: np.ndarray, is_certain: np.ndarray, limit: float, n_known: int) -> float:
    """Return the height h such that 0 or h fits the pixels near certain ones best."""
    if not is_certain.any():
        return limit
    sums = np.cumsum(np.sort(heights[_dilate(is_certain, _GROWTH)])[::-1], dtype=float)
    means = sums / np.arange(1, len(sums) + 1)
    # Giving h to the highest k pixels lowers the sum of squares by their sum times their mean.
    height = max(float(means[np.argmax(sums * means)]), limit)
    is_far = ~_dilate(heights > height / 2, _BROAD)
    if height > limit and np.sum(is_certain & is_far) > _WIDESPREAD * n_known:
        return _main_height(heights * is_far, is_certain & is_far, limit, n_known)
    return height


def _may_be_inverted(uncorrected: np.ndarray, is_certain: np.ndarray, window: float) -> bool:
    """Tell whether the "changed" ground may be the only one that did not change.

    It may if the dates, as they came, agree there as calibrated ones do, and better than elsewhere.
    The smaller that ground is, the better they must agree to rule out chance.
    """
    is_known = ~np.isnan(uncorrected[0, ::3, ::3])
    is_changed, is_rest = is_known & is_certain[::3, ::3], is_known & ~is_certain[::3, ::3]
    if not (is_changed.any() and is_rest.any()):
        return False
    lengths = np.linalg.norm(blur(np.nan_to_num(uncorrected), window, stride=3), axis=0)
    odds = min(3 * is_changed.sum() / is_rest.sum(), 1)
    return bool(np.median(lengths[is_changed]) < min(1, odds * np.median(lengths[is_rest])))
