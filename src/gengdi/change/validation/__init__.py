"""Scoring simulations against observed change that they have not seen."""
