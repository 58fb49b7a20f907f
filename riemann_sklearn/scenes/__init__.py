"""Radar scenes and images, pixel by pixel."""

from .prediction import predict_map

__all__ = ["predict_map"]
