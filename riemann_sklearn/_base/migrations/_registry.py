"""The table of migrations."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import Any

Migration = Callable[[Any], None]

#: By the format that they lead to, and the name of a class or of one of its bases.
MIGRATIONS: dict[tuple[int, str], list[Migration]] = defaultdict(list)
#: Where old pickles look for a class, and its public name today.
MOVED: dict[str, str] = {}


def migration(to_format: int, *names: str) -> Callable[[Migration], Migration]:
    """Register a function that changes, in place, a fitted estimator of an earlier format."""

    def register(function: Migration) -> Migration:
        for name in names:
            MIGRATIONS[to_format, name].append(function)
        return function

    return register
