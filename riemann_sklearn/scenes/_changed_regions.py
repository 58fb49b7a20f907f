"""Finding the regions that changed between two dates, without labels.

The sensor's model gives each pixel a difference, and the steps that follow are shared. They are a
hysteresis threshold. The mean difference in a window tells where change is beyond doubt. A narrow
window then draws the outline where the change has half of its height, since that is where a blurred
edge was before the blur.

That height is the one of the scene's main change, which keeps out the small, faint differences that
real ground has everywhere: with the noise's limit in its place, Bern's κ falls from 87 to 30.
Stronger regions, and weaker ones that are broad, have heights of their own.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage
from scipy.special import chdtri

from .._rasters.tiles import Tile
from ._alteration import Alteration
from ._dates import Dates
from ._log_ratio import LogRatio, look_radius
from ._noise import CHANCE, Noise, window_means
from ._planes import blur, dilate, known_shares, window_area

Model = LogRatio | Alteration

#: What marks a pixel without data.
GAP = 255

#: The standard deviations of the windows for outlines and for the local noise, in pixels.
_NARROW, _WIDE = 1.0, 2.5
#: How many pixels a region may reach beyond its certain part.
_GROWTH = 16
#: A weak change is broad if it is certain throughout a square of this radius. Beside a flood of
#: 15 dB, that finds 97% of a field that changed by 4 dB, and not 5%.
_BROAD = 5
#: Weak changes become the main one if they cover this share of the scene; Bern's cover 2%. Beside
#: a cloud, Taizhou's κ is then 95, and not 76.
_WIDESPREAD = 0.05
#: The most of a scene that may be unlike noise: half of it, and the windows' rim around that.
_MOST_CHANGED = 0.6


@dataclass(frozen=True)
class RegionFinder:
    """What a sample tells about two dates. Heights are in standard deviations of the `noise`."""

    model: Model
    #: That of the windows' mean differences.
    noise: Noise
    #: The mean square of one unchanged pixel's difference, and the height of the main change.
    baseline: float
    height: float = 0

    @classmethod
    def fit(cls, dates: Dates, pair: tuple[int, int] = (0, 1)) -> RegionFinder:
        """Learn from the sample of two dates, and refuse them if most of the ground changed."""
        before, after = (dates.sample[date] for date in pair)
        kind = LogRatio if dates.sensor == "radar" else Alteration
        model = kind.fit(before, after, dates.is_noisy[list(pair)])
        is_noisy = dates.is_noisy[list(pair)].all(axis=0)
        planes = model.differences(before, after, None)
        used = np.where(model.is_used, planes, np.nan)
        noise = Noise.fit(*window_means(used, model.window), least_share=0.1)
        is_calm = noise.squares(blur(used, model.window, stride=4).T) <= noise.limit**2
        squares = noise.squares(planes[:, ::4, ::4].T[is_calm])
        finder = cls(model, noise, baseline=float(squares.sum() / max(len(squares), 1)))

        heights, is_certain, _ = finder._measure(planes, _are_equal(before, after))
        uncorrected = model.uncorrected(before, after, planes)
        is_pair = len(dates.sample) == 2
        if (
            np.sum(heights[is_noisy] > 0) > _MOST_CHANGED * is_noisy.sum()
            or _may_be_inverted(model, uncorrected, is_certain, is_noisy)
            # In a series, a date that is unlike the others merely gets little weight.
            or (is_pair and _differs_everywhere(used[0] - noise.centre[0], model))
        ):
            raise ValueError(
                f"Most of the scene seems to have changed between dates {min(pair) + 1} and "
                f"{max(pair) + 1}, so its unchanged ground cannot be told for sure. Include more "
                "of that ground, and mask any clouds. If instead the dates are calibrated "
                "differently, bring them to one scale first."
            )

        height = _main_height(heights, is_certain, noise.limit, int(is_noisy.sum()))
        return replace(finder, height=min(height, model.highest * noise.limit))

    def find(self, tile: Tile, before: np.ndarray, after: np.ndarray) -> np.ndarray:
        """Return 1 where a tile changed, 0 where it did not, and `GAP`."""
        planes = self.model.differences(before, after, tile.corner)
        heights, is_certain, lengths = self._measure(planes, _are_equal(before, after))
        peaks = dilate(heights, 1)
        is_high = heights > self.height / 2
        is_broad = ~dilate(~is_certain | (peaks > self.height), _BROAD)
        if is_broad.any():
            own_heights = dilate(is_broad * -dilate(-lengths, _BROAD), 2 * _BROAD)
            is_high |= (own_heights > 0) & (heights > own_heights / 2)
        # A stronger region ends at half of its own peaks, less an allowance for their noise.
        is_high &= heights > peaks / 2 - self.noise.limit / 4
        # A window beside a strong change is certain too, but its own middle is low.
        seeds = is_certain & is_high & (heights > lengths / 2)
        found = ndimage.binary_dilation(seeds, np.ones((3, 3)), _GROWTH, is_high)
        return np.where(np.isnan(planes[0]), np.uint8(GAP), found)[tile.inner]

    def _measure(self, planes: np.ndarray, is_equal: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the heights, where change is certain, and the lengths of the windows' means."""
        noise, window, is_known = self.noise, self.model.window, ~np.isnan(planes[0])
        white = np.dot(noise.whitening.astype("f4"), planes.reshape(len(planes), -1))
        white = white.reshape(planes.shape)
        white -= (noise.whitening @ noise.centre).astype("f4")[:, None, None]
        # Equal pixels, as those of a margin, did not change, whatever the model makes of them.
        np.copyto(white, 0, where=is_equal | ~is_known)
        shares = {sigma: known_shares(is_known, sigma) for sigma in (_NARROW, _WIDE)}
        sums = blur(white, window)
        lengths = np.sqrt(_dot(sums, sums))
        if window > _NARROW:
            # Speckle swamps a narrow window, so only its part along the wide one's mean counts.
            heights = blur(_dot(white, sums) / lengths.clip(1e-9), _NARROW) / shares[_NARROW]
        else:
            # Roofs and roads change in all directions at once, so the lengths of single pixels are
            # averaged. On Taizhou that gains 5 points of κ.
            heights = blur(np.sqrt(_dot(white, white)), _NARROW) / shares[_NARROW]
            heights = np.sqrt(np.maximum(heights**2 - self.baseline, 0))
        lengths /= np.sqrt(shares[window])  # The noise of a sum grows with the root of its pixels.
        heights *= is_known & (lengths > noise.calm)

        # Some ground is noisier than the rest, which its pixels' scatter about their mean tells.
        # For certainty, all of the excess may lie in one direction.
        sums *= is_known / shares[window]
        white -= sums
        scatter = blur(_dot(white, white), _WIDE) / shares[_WIDE]
        # A Gaussian window's own mean takes 3 of its degrees of freedom.
        excess = np.maximum(scatter / (window_area(window) - 3) - noise.rank, 0)
        is_certain = lengths**2 > noise.limit**2 + float(chdtri(1, CHANCE)) * excess
        return heights, is_certain & is_known, lengths


def reach(m: int) -> int:
    """Return how far away a pixel with m x m matrices can still touch the result."""
    return look_radius(m) + 2 * round(3 * _WIDE) + 1 + 3 * _BROAD + _GROWTH


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("dyx,dyx->yx", first, second)


def _are_equal(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Tell which pixels are the same on both dates. Their first numbers rule out nearly all."""
    first, second = (date.reshape(*date.shape[:2], -1) for date in (before, after))
    is_equal = first[..., 0] == second[..., 0]
    if first.shape[2] > 1:
        is_equal[is_equal] = (first[is_equal] == second[is_equal]).all(axis=1)
    return is_equal


def _main_height(heights: np.ndarray, is_certain: np.ndarray, limit: float, n_known: int) -> float:
    """Return the height h such that 0 or h fits the pixels near certain ones best."""
    if not is_certain.any():
        return limit
    sums = np.cumsum(np.sort(heights[dilate(is_certain, _GROWTH)])[::-1], dtype=float)
    means = sums / np.arange(1, len(sums) + 1)
    # Giving h to the highest k pixels lowers the sum of squares by their sum times their mean.
    height = max(float(means[np.argmax(sums * means)]), limit)
    is_far = ~dilate(heights >= height, _BROAD)
    if height > limit and np.sum(is_certain & is_far) > _WIDESPREAD * n_known:
        return _main_height(heights * is_far, is_certain & is_far, limit, n_known)
    return height


def _may_be_inverted(
    model: Model, uncorrected: np.ndarray, is_certain: np.ndarray, is_noisy: np.ndarray
) -> bool:
    """Tell whether the "changed" ground may be the only one that did not change.

    It may if, on a quarter of it, the dates as they came agree as calibrated ones do, and twice as
    well as elsewhere. Uncalibrated dates also agree by chance, so a small ground must agree better.
    """
    is_changed, is_rest = (is_noisy & is_certain)[::3, ::3], (is_noisy & ~is_certain)[::3, ::3]
    if not (is_changed.any() and is_rest.any()):
        return False
    lengths = np.linalg.norm(blur(np.nan_to_num(uncorrected), model.window, stride=3), axis=0)
    ratio = 0.5 if model.is_calibrated else min(2 * is_changed.sum() / is_rest.sum(), 0.5)
    limit = min(1, ratio * np.median(lengths[is_rest]))
    return bool(np.quantile(lengths[is_changed], 0.25) < limit)


def _differs_everywhere(plane: np.ndarray, model: Model) -> bool:
    """Tell whether most of the ground has a real difference, which would be taken for noise.

    Windows that are 3σ apart share such a difference, but hardly any noise.
    """
    means = blur(plane, model.window, stride=round(3 * model.window))
    products = means[1:] * means[:-1]
    products = products[~np.isnan(products)]
    return len(products) > 50 and bool(np.median(products) > model.drift**2)
