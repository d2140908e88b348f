"""The results as layers for ArcGIS and QGIS."""
