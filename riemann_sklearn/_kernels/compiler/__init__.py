"""Everything that relies on the internals of Numba or LLVM."""
