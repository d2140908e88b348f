"""Splits, scores, calibration and the learners that the steps share."""
