"""Where cropland can be made up: the chance and the expected area of inflow."""
