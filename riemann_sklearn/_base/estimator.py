"""What all estimators share."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags

#: The number that pickles carry. Those of format 1 carry none.
PICKLE_FORMAT = 2


class StackEstimator(BaseEstimator):
    """An estimator whose samples are arrays, not rows of a table."""

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_format": PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if (number := state.pop("_format", 1)) > PICKLE_FORMAT:
            raise ValueError(
                f"This {type(self).__name__} was stored by a later release of riemann_sklearn, in "
                f"format {number}. Upgrade the package to open it."
            )
        super().__setstate__(state)
        if number == 1:
            # Parameters that are new since then take their defaults.
            vars(self).update(vars(type(self)()) | state)
            self._migrate_from_format_1()

    def _migrate_from_format_1(self) -> None:
        """Change an estimator of release 0.1.0, fitted or not, so that it answers as it did."""

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") for name in vars(self))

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


class MatrixOutputMixin(TransformerMixin, auto_wrap_output_keys=None):
    """A transformer that returns matrices, which no data frame can hold."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Accept an output container and ignore it, so that whole pipelines can be given one.

        Parameters
        ----------
        transform : str, optional
            Ignored: the output stays an array.

        Returns
        -------
        self
            The transformer.
        """
        return self


def band_names(input_features: ArrayLike | None, n_bands: int) -> np.ndarray:
    """Return the names of a sample's F matrices, as given or by default."""
    if input_features is None:
        return np.array([f"matrix{band}" for band in range(n_bands)], dtype=object)
    if np.shape(input_features) != (n_bands,):
        raise ValueError(f"input_features must name the {n_bands} matrices of a sample.")
    return np.asarray(input_features, dtype=object)
