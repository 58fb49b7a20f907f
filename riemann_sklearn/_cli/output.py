"""Showing users' text on a terminal."""

from __future__ import annotations

import unicodedata


def printable(text: object) -> str:
    """Escape control characters, by which a name could move the cursor or start a new line."""
    return "".join(
        repr(char)[1:-1] if unicodedata.category(char) in ("Cc", "Cs") else char
        for char in str(text)
    )
