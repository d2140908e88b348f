"""Running the project: what `check` found, the progress, and the answer."""
