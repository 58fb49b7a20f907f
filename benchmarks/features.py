"""Time the subband features beside their peers, on one thread, and check that they agree.

The peers get their fastest route: images that are float32 already, filtered in single precision,
in the batches that suit them best. We keep double precision for float64 images. A star marks
a missed target. The DT-CWT's peer needs the `dtcwt` extra.
"""

import argparse
import importlib.util
import warnings
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

import riemann_sklearn as rs

from . import peers
from .timing import best_times, peak_megabytes, print_table

# Each wavelet's peer, and the speed-up wanted on patches of 128². Elsewhere it is 2.
PEERS = {
    "db4": ("PyWavelets", peers.pywt_subbands, 6),
    "cwt": ("PyWavelets", peers.cwt_subbands, 6),
    "dtcwt": ("dtcwt", peers.dtcwt_subbands, 25),
    "gabor": ("scipy.fft", peers.gabor_subbands, 2),
}
# A peer tries these numbers of pixels a call: too few pay for Python, and too many for memory.
BATCH_PIXELS = [2**14, 2**16, 2**18, 2**20]


def image_sets(color=False):
    """Return 8-bit images as float32, so that every dtype can hold the same values."""
    patches = np.round(255 * rs.datasets.load_textures(color=color).images[:256])
    return {
        "32²": np.ascontiguousarray(np.concatenate([patches[:, :32, :32]] * 8)),
        "128²": patches,
        "1024²": np.tile(patches[:2], (1, 8, 8) + (1,) * color),
    }


def in_batches(subbands, images, length):
    batches = (images[start : start + length] for start in range(0, len(images), length))
    return np.concatenate([peers.neighbour_covariances(subbands(batch)) for batch in batches])


def fastest_route(subbands, images):
    """Return the peer's call, at its best batch length."""
    lengths = {max(pixels // images[0].size, 1) for pixels in BATCH_PIXELS}
    calls = [partial(in_batches, subbands, images, length) for length in lengths]
    return calls[np.argmin(best_times(*calls))]


def our_calls(images, **options):
    """Return a call for the images as each of float32, uint8 and float64."""
    transformer = rs.SubbandCovariances(**options)
    return [partial(transformer.fit_transform, images.astype(t)) for t in ("f4", "u1", "f8")]


def microseconds(times, images):
    return [f"{t:,.{int(t < 100)}f}" for t in 1e6 * np.array(times) / len(images)]


def peer_rows(wavelets, seconds):
    sets = image_sets()
    for wavelet in wavelets:
        name, subbands, target = PEERS[wavelet]
        for size, images in sets.items():
            ours, peer = our_calls(images, wavelet=wavelet), fastest_route(subbands, images)
            expected = peer()
            scales = np.abs(expected).max(axis=(2, 3), keepdims=True)
            if not all((np.abs(call() - expected) < 1e-3 * scales).all() for call in ours):
                raise SystemExit(f"The results disagree: {wavelet} at {size}.")
            times = best_times(*ours, peer, seconds=seconds)
            ratio = times[-1] / times[0]
            star = " *" if ratio < (target if size == "128²" else 2) else ""
            cells = [f"{ratio:.1f}{star}", f"{peak_megabytes(ours[0]):.1f}"]
            yield wavelet, size, name, *microseconds(times, images), *cells


def structure_rows(seconds):
    for color in (False, True):
        for size, images in image_sets(color).items():
            ours = our_calls(images, n_scales=3, descriptor="structure", normalize=True)
            times = microseconds(best_times(*ours, seconds=seconds), images)
            yield "RGB" if color else "grey", size, *times, f"{peak_megabytes(ours[0]):.1f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wavelets", nargs="*", default=list(PEERS), choices=list(PEERS))
    parser.add_argument("--seconds", type=float, default=1.0, help="to spend on each row")
    options = parser.parse_args()
    warnings.simplefilter("default")
    threadpool_limits(1)
    if "dtcwt" in options.wavelets and not importlib.util.find_spec("dtcwt"):
        print("The dtcwt package is not installed, so its rows are left out.")
        options.wavelets.remove("dtcwt")
    dtypes = ["float32", "uint8", "float64"]
    print_table(
        "Neighbour covariances of two scales, µs an image",
        ["Wavelet", "Size", "Peer", *dtypes, "Peer, float32", "Speed-up", "Our peak MB"],
        peer_rows(options.wavelets, options.seconds),
    )
    print_table(
        'The "structure" descriptor of three DT-CWT scales, normalised, µs an image',
        ["Images", "Size", *dtypes, "Peak MB"],
        structure_rows(options.seconds),
    )


if __name__ == "__main__":
    main()
