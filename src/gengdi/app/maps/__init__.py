"""The map that pages show: Leaflet on the project's plane, with tiles from GeoTIFFs."""
