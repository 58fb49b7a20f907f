"""Finding surface defects after seeing only good parts."""

__all__: list[str] = []
