"""Searching a labelled gallery, where NumPy's ``reduceat`` would cost more than the products."""

from __future__ import annotations

from .compiler.jit import Dense, DenseOut, kernel


@kernel
def raise_to_class_maxima(values: Dense, classes: Dense, out: DenseOut) -> None:
    """Raise ``out[c]`` to the largest of the rows of `values` whose class is c."""
    for row in range(min(len(values), len(classes))):
        if 0 <= classes[row] < len(out):
            best, found = out[classes[row]], values[row]
            for i in range(min(len(best), len(found))):
                best[i] = max(best[i], found[i])
