"""The eligibility screen: which land may become cropland."""
