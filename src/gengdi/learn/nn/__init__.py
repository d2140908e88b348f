"""Training and running PyTorch networks."""
