"""How good the soil is: a property mapped from samples and covariates."""
