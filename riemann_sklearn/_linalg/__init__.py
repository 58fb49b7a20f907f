"""Linear algebra on stacks of matrices, by lanes or by LAPACK."""
