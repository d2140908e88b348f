"""Grids, reading and writing, alignment, areas, zones, terrain and tiles."""
