"""Stored defect detectors."""
