"""Applying a trained model to an image, and scoring the map."""
