"""A pipeline that hands the samples' groups to its steps."""

from __future__ import annotations

from typing import Any, Self

from numpy.typing import ArrayLike
from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter


class GroupedPipeline(Pipeline):
    """A :class:`~sklearn.pipeline.Pipeline` whose `fit` takes `groups`, also without routing."""

    def fit(
        self, X: ArrayLike, y: Any = None, groups: ArrayLike | None = None, **params: Any
    ) -> Self:
        """Fit the steps.

        Parameters
        ----------
        X : array-like
            Samples, in the form that the first step takes.
        y : array-like of shape (n,), optional
            Labels.
        groups : array-like of shape (n,), optional
            Each sample's person, session or specimen. The last step holds groups out whole, if it
            holds out at all. Under metadata routing, each step that requests them gets them.
        **params : dict
            As for scikit-learn's pipeline. `sample_weight` goes to the last step.

        Returns
        -------
        self
            The fitted pipeline.
        """
        name, last = self.steps[-1]
        is_routed = get_config()["enable_metadata_routing"]
        if "sample_weight" in params and not is_routed:
            params[f"{name}__sample_weight"] = params.pop("sample_weight")
        if groups is not None and is_routed:
            params["groups"] = groups
        elif groups is not None and has_fit_parameter(last, "groups"):
            params[f"{name}__groups"] = groups
        return super().fit(X, y, **params)
