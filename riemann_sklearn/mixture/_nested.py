"""Nested parameters for a mixture that is left to its default."""

from __future__ import annotations

from abc import abstractmethod
from typing import Any, Self

from sklearn.base import BaseEstimator

from .._checks.parameters import RandomStateLike, draw_seed
from ._base import BaseMixture


class DefaultMixtureMixin(BaseEstimator):
    """Lets ``mixture__*`` parameters be set while `mixture` is None and stands for a default."""

    mixture: BaseMixture | None
    random_state: RandomStateLike

    @abstractmethod
    def _default_mixture(self) -> BaseMixture: ...

    def _given_or_default_mixture(self) -> BaseMixture:
        return self._default_mixture() if self.mixture is None else self.mixture

    def _draw_seed(self, mixture: BaseMixture) -> int:
        """Draw from the estimator's own `random_state` if it has one, else from the mixture's."""
        return draw_seed(mixture.random_state if self.random_state is None else self.random_state)

    def set_params(self, **params: Any) -> Self:
        """Set parameters by name.

        Parameters
        ----------
        **params : dict
            The values. Names such as ``mixture__tol`` reach the default mixture too.

        Returns
        -------
        self
            The estimator.
        """
        is_nested = any(name.startswith("mixture__") for name in params)
        if is_nested and params.get("mixture", self.mixture) is None:
            params["mixture"] = self._default_mixture()
        return super().set_params(**params)
