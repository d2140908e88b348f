"""From the user's table to the samples of one depth layer, with their covariates."""
