"""How much land changes: class totals and flows, for the region and for each zone."""
