"""Where change is likely: the features of a cell, and its probability of becoming each class."""
