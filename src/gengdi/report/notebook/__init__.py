"""Results in a notebook: their reprs, their plots, and reading them back from their files."""
