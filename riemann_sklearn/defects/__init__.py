"""Finding surface defects after seeing only good parts."""

from .detector import DefectDetector
from .overlay import overlay_heat_map

__all__ = ["DefectDetector", "overlay_heat_map"]
