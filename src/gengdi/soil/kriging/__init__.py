"""Variograms and ordinary kriging, on plain arrays."""
