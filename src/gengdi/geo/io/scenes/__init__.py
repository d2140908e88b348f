"""The bands of satellite products."""
