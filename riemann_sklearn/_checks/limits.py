"""Every limit on the size of the input."""

#: The largest m. Beyond it, the real normaliser underflows.
MAX_SIZE = 512

#: The most memory that one result may take: distances, draws, patches or a scene.
MAX_BYTES = 16 * 10**9

#: The most pixels in one image, and on one side. Filtering takes about 64 bytes per pixel.
MAX_PIXELS, MAX_SIDE = 2**26, 2**14

#: Distances in float64 stay below this, so no fit reaches it.
MAX_SIGMA = 1e6

#: The largest sample weight. Sums of weights times squared distances must stay finite.
MAX_WEIGHT = 1e100


def check_distance_count(count: int) -> None:
    """Refuse a result with too many distances."""
    if count > (limit := MAX_BYTES // 8):
        raise ValueError(f"That makes {count:,} distances; the limit is {limit:,}. Work in blocks.")
