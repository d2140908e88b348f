"""Planted areas: counted on the map, and adjusted by a sample that is checked in the field."""
