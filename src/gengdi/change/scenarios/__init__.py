"""From a scenario's settings to its simulated maps and their uncertainty."""
