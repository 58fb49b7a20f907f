"""What ``fit`` and ``predict`` share: how a file becomes patches and a verdict, and model files."""

from __future__ import annotations

import pickle
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

PICKLE_WARNING = (
    "A model file is a pickle: opening one can run any code, so open only those you trust."
)


class Settings(NamedTuple):
    """How the model's files are read and judged."""

    patch_size: int
    n_channels: int
    unknown_below: float


def list_classes(names: list[str]) -> str:
    """Name the first few classes, which shows whether the folder was understood."""
    return ", ".join(map(repr, names[:5])) + (", ..." if names[5:] else "")


def spread_patches(
    image: np.ndarray, size: int, most_per_side: int
) -> tuple[list[np.ndarray], list[tuple[int, int]]]:
    """Return patches that reach from edge to edge and overlap by up to half, and their corners."""
    rows, columns = (
        np.linspace(0, room, min(1 + -(-2 * room // size), most_per_side), dtype=int).tolist()
        for room in np.maximum(np.array(image.shape[:2]) - size, 0)
    )
    corners = [(row, column) for row in rows for column in columns]
    # Copies let a large image be freed.
    return [image[y : y + size, x : x + size].copy() for y, x in corners], corners


def judge(model: Any, patches: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the patches' probabilities and scores, computing their features only once."""
    vectors = model[:-1].transform(patches)
    return model[-1].predict_proba(vectors), model[-1].score_samples(vectors)


def verdict(probabilities: np.ndarray, scores: np.ndarray) -> tuple[int, float, float]:
    """Return an image's class index, its probability and its score, from those of its patches."""
    mean = probabilities.mean(axis=0)
    return int(mean.argmax()), float(mean.max()), float(np.median(scores))


def dump_model(model: Any, settings: Settings) -> bytes:
    """Pickle the pipeline itself, which Python users can open too, with the settings on it."""
    model.file_settings_ = settings._asdict()
    return pickle.dumps(model, protocol=5)


def load_model(path: Path) -> tuple[Any, Settings]:
    """Open what `dump_model` made."""
    content = path.read_bytes()
    try:
        model = pickle.loads(content)
        return model, Settings(**model.file_settings_)
    except Exception as error:  # Unpickling other bytes can raise anything.
        raise ValueError(
            f"{path} is not a model that 'riemann-sklearn fit' wrote, or it is damaged "
            f"({error!r}). The model comes first: riemann-sklearn predict MODEL FILE..."
        ) from None
