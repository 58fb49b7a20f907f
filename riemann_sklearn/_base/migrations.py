"""The number that pickles carry, and the registry of migrations, which `_stored` fills."""

from __future__ import annotations

import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any

PICKLE_FORMAT = 4

Migration = Callable[[Any], None]
#: By the format that they lead to, and the name of a class or of one of its bases.
_MIGRATIONS: dict[tuple[int, str], list[Migration]] = defaultdict(list)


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
            for change in _MIGRATIONS.get((number, base.__name__), ()):
                change(estimator)
    # New parameters that no migration has set take their defaults.
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        vars(estimator).setdefault(name, parameter.default)


def migration(to_format: int, *names: str) -> Callable[[Migration], Migration]:
    """Register a function that changes, in place, a fitted estimator of an earlier format."""

    def register(function: Migration) -> Migration:
        for name in names:
            _MIGRATIONS[to_format, name].append(function)
        return function

    return register
