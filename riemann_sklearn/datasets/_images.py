"""Finding and reading image files."""
