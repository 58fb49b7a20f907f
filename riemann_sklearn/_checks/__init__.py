"""The gate that input passes once, its errors, and every limit."""
