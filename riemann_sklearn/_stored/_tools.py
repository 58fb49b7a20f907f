"""What a migration does when a class has moved, or its model is no longer made."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any


def restore_path(path: str, *classes: type) -> None:
    """Let pickle find classes in a module, such as "signals.ridge", that they have left."""
    name = f"riemann_sklearn.{path}"
    module = sys.modules.setdefault(name, ModuleType(name))
    for each in classes:
        setattr(module, each.__name__, each)


class Retired:
    """Base of a fitted model that today's code cannot express.

    A subclass lists this first and today's estimator last, and overrides how that predicts. A
    migration assigns it to the stored model's ``__class__``. Cloning or fitting gives today's.
    """

    def __sklearn_clone__(self) -> Any:
        copy = super().__sklearn_clone__()  # type: ignore[misc]
        copy.__class__ = type(self).__bases__[-1]
        return copy

    def fit(self, *args: Any, **options: Any) -> Any:
        """Become today's estimator, fitted anew."""
        fitted = self.__sklearn_clone__().fit(*args, **options)
        self.__class__, self.__dict__ = type(fitted), vars(fitted)
        return self
