"""Estimators of textures."""

from __future__ import annotations

from typing import Any

from ._registry import migration


@migration(2, "SubbandCovariances")
def _widen_power_range(model: Any) -> None:
    """Only the first images' power is known, so the range is wider than a fit's."""
    vars(model).pop("_dtype", None)
    model.power_range_ = (model.power_ / 1e4, model.power_ * 1e4)
