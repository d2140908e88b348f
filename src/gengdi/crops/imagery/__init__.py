"""Opening an image for a model: its bands, its channels, and whether it suits the model."""
