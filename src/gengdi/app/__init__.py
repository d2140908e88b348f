"""The local workbench. It holds no science, and its only state is the project file."""
