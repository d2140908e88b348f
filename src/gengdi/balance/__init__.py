"""Whether each zone can make up the cropland that it loses."""
