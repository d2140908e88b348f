"""Splits, scores, calibration and the models that the steps share."""
