"""The project file, checking inputs, running steps and writing results."""
