"""Coordinate systems and datums, and placing layers and points on Earth."""
