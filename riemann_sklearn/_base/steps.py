"""Walking through the steps of a pipeline."""

from __future__ import annotations

from typing import Any

from sklearn.pipeline import Pipeline


def flat_steps(model: Any) -> list[Any]:
    """Return the estimators of a pipeline, nested ones too. Any other model is its only step."""
    if isinstance(model, Pipeline):
        return [inner for _, step in model.steps for inner in flat_steps(step)]
    return [] if model in (None, "passthrough") else [model]


def apply_steps(steps: list[Any], method: str, data: Any) -> Any:
    """Pass data through a method of each step in turn."""
    for step in steps:
        data = getattr(step, method)(data)
    return data


def fit_steps(steps: list[Any], X: Any, y: Any) -> Any:
    """Fit transformers in place, each to the output of the one before, and return the last's."""
    for step in steps:
        X = step.fit_transform(X, y)
    return X
