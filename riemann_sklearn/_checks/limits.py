"""Every limit on the size of the input."""

#: The largest m. Beyond it, the real normaliser underflows.
MAX_SIZE = 512

#: The most memory that one result may take: distances, draws, patches or a scene.
MAX_BYTES = 16 * 10**9

#: The most pixels in one image, and on one side. Filtering takes up to 80 bytes per pixel.
MAX_PIXELS, MAX_SIDE = 2**26, 2**14

#: Distances in float64 stay below this, so no fit reaches it.
MAX_SIGMA = 1e6

#: The largest sample weight. Sums of weights times squared distances must stay finite.
MAX_WEIGHT = 1e100

#: The most channels in a scene, the most entries in the matrices of a pixel that
#: `SceneClassifier` takes, and the widest window in pixels.
MAX_CHANNELS, MAX_ENTRIES, MAX_WINDOW = 32, 256, 512

#: The most landmarks. Fitting solves systems of this size.
MAX_LANDMARKS = 10_000

#: The most permutations in a test.
MAX_PERMUTATIONS = 10**7

#: The most classes in a map.
MAX_CLASSES = 255

#: The most time points before times those after: 40 s of a recording at 1,000 Hz.
MAX_DECIMATION = 2**26

#: The most flickering stimuli. The largest spellers have 160.
MAX_FREQUENCIES = 256

#: The longest trial of an evoked response. Fitting takes eigendecompositions of this size.
MAX_ERP_TIMES = 2048


def check_distance_count(count: int) -> None:
    """Refuse a result with too many distances."""
    if count > (limit := MAX_BYTES // 8):
        raise ValueError(f"That makes {count:,} distances; the limit is {limit:,}. Work in blocks.")
