"""From a raw satellite product to an image that is ready to classify."""
