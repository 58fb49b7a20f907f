"""Reading scenes and their labels, testing on held-out ground, and writing maps."""
