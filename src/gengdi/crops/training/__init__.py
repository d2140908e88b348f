"""From labels to training data, split into training, validation and test blocks."""
