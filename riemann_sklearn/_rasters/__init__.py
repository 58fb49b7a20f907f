"""Scenes and their labels in memory: checking, aligning and tiling them."""
