"""Numba loops: arrays and scalars in and out, no validation, no policy."""
