"""The names and roles of land classes, in published products and the national survey."""
