"""The results on a map, with the zones' and the sites' tables."""
