"""The classifiers that the steps share."""
