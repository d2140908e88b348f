"""Where land will change: demand, suitability, allocation and validation."""
