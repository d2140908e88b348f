"""Grids, alignment, cell areas, distances, terrain and zones. `io` reads and writes files."""
