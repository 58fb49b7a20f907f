"""Filter banks and the covariances of their subbands."""
