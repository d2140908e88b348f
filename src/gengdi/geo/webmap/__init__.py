"""Maps for a browser, with no base map: a plane in true proportions, and its tiles."""
