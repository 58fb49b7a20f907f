"""Nested parameters for a mixture that is left to its default."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Self

from sklearn.base import BaseEstimator

from .mixture_base import BaseMixture


class DefaultMixtureMixin(BaseEstimator):
    """Lets ``mixture__*`` parameters be set while `mixture` is None and stands for a default."""

    mixture: BaseMixture | None

    @abstractmethod
    def _default_mixture(self) -> BaseMixture: ...

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name, nested ones too, and return the estimator."""
        is_nested = any(name.startswith("mixture__") for name in params)
        if is_nested and params.get("mixture", self.mixture) is None:
            params["mixture"] = self._default_mixture()
        return super().set_params(**params)
