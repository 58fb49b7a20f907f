"""All that is known of old pickles. No other code branches on a release.

Format 1 is that of release 0.1.0, and carries no number. Format 2 is that of 0.2.0. A migration
turns a stored estimator into a special case of today's, which gives the answers that it gave.
"""

from __future__ import annotations

import importlib
import inspect
import pkgutil
import sys
from types import ModuleType
from typing import Any

from ._registry import MIGRATIONS, MOVED

PICKLE_FORMAT = 3

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")


def migrate(estimator: Any, stored_format: int) -> None:
    """Bring an estimator that was just unpickled up to today's format."""
    if stored_format > PICKLE_FORMAT:
        raise ValueError(
            f"This {type(estimator).__name__} was stored by a later release of riemann_sklearn, "
            f"in format {stored_format}. Upgrade the package to open it."
        )
    if stored_format == PICKLE_FORMAT:
        return
    is_fitted = any(name.endswith("_") for name in vars(estimator))
    for number in range(stored_format + 1, PICKLE_FORMAT + 1) if is_fitted else ():
        for base in reversed(type(estimator).__mro__):
            for change in MIGRATIONS.get((number, base.__name__), ()):
                change(estimator)
    # New parameters that no migration has set take their defaults.
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        vars(estimator).setdefault(name, parameter.default)


def restore_old_paths(public: dict[str, Any]) -> None:
    """Let pickle find the `public` classes in the modules that they have left."""
    for path, name in MOVED.items():
        module, _, old_name = f"riemann_sklearn.{path}".rpartition(".")
        setattr(sys.modules.setdefault(module, ModuleType(module)), old_name, public[name])
