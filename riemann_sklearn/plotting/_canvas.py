"""Axes, colours and legends."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes


def axes_grid(ax: Any, shape: tuple[int, ...], size: tuple[float, float]) -> np.ndarray:
    if ax is None:
        rows, columns = (1, *shape)[-2:]
        ax = plt.subplots(rows, columns, figsize=size, layout="constrained")[1]
    if np.size(ax) != np.prod(shape):
        raise ValueError(f"ax must hold axes in the shape {shape}; got {np.size(ax)} of them.")
    return np.reshape(ax, shape)


def class_colours(count: int) -> np.ndarray:
    if count <= 20:
        return plt.get_cmap("tab10" if count <= 10 else "tab20")(np.arange(count))
    return plt.get_cmap("turbo")(np.linspace(0, 1, count))


def add_legend(ax: Axes, handles: Sequence[Any], names: Sequence[Any]) -> None:
    legend = ax.legend(
        handles, [""] * len(names), loc="upper left", bbox_to_anchor=(1, 1), frameon=False
    )
    # Set afterwards, so that a label such as "$1 and $2" or "_x" shows as it is.
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=str(name), parse_math=False)
