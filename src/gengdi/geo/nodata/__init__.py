"""Finding the nodata that a file does not declare."""
