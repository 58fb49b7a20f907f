"""What all estimators share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

from .migrations import PICKLE_FORMAT, migrate
from .names import with_names


class StackEstimator(BaseEstimator):
    """An estimator whose samples are arrays, not rows of a table."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored_format = state.pop("_format", 1)
        super().__setstate__(state)
        migrate(self, stored_format)

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in reversed(vars(self)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    def _check_fitted(self) -> None:
        # ``check_is_fitted`` builds the tags, which takes as long as a small prediction.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")

    def _progress_label(self) -> str | None:
        return type(self).__name__ if getattr(self, "verbose", False) else None


class VectorInputMixin:
    """Tells scikit-learn that samples are the rows of a table after all."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags


class MatrixOutputMixin(TransformerMixin, auto_wrap_output_keys=None):
    """A transformer that returns matrices, which no data frame can hold."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name in {"transform", "fit_transform"} & vars(cls).keys():
            setattr(cls, name, _passing_names(vars(cls)[name]))

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept an output container, so that whole pipelines can be given one.

        Parameters
        ----------
        transform : str, optional
            The output stays an array. For a data frame's name, it carries the matrices' names
            on to the step that makes the frame.

        Returns
        -------
        self
            The transformer.
        """
        if transform is not None:
            self._sklearn_output_config = {"transform": transform}  # ``clone`` copies this one.
        return self


def _passing_names(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def named(self: Any, *args: Any, **options: Any) -> Any:
        matrices, own = method(self, *args, **options), vars(self).get("_sklearn_output_config")
        container = own["transform"] if own else get_config()["transform_output"]
        can_name = isinstance(matrices, np.ndarray) and hasattr(self, "get_feature_names_out")
        if container == "default" or not can_name:
            return matrices
        return with_names(matrices, self.get_feature_names_out())

    return named
