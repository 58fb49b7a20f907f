"""Scenes and their labels in memory: the gate that they pass, and the one tiler."""
