"""The land-use domain: dated maps, legends, drivers, survey parcels and the eligibility screen."""
