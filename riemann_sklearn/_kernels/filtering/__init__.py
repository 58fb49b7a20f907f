"""The filter engine: runs a list of operations on each image in turn, within one workspace."""
