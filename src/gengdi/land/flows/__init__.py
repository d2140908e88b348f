"""Flows between land classes: their projection, and fitting them to class totals."""
