"""Planted areas: counted on the map, and adjusted by a sample that is checked in the field.

Adjusted areas
--------------
The sample is stratified by mapped class, half by area and half evenly. A probability sample is a
table with the columns `stratum` and `stratum_ha`; one whose points are learned from is an error.
The estimator and its standard error are those of Olofsson et al. (2014), in a form that also holds
for a later map of the same area. The interval is a little wider than 1.96 standard errors: it
allows for one more wrong point than was seen, as a sample often misses a rare error.

A zone's 30 or so points are too few to correct its count, so its area is a small-area estimate:

1. The region's error matrix is applied to the zone's mapped areas, tilted towards the classes that
   are common there. A zone without points rests on this.
2. The zone's points update it, as a Dirichlet prior worth about ten points per mapped class, and
   fewer where a confusion differs between zones (empirical Bayes).
3. The table is raked, so that each zone keeps its mapped area, and each class adds up to its area
   in the region. Land in no zone takes its part, and is not listed.

A zone's interval holds its part of the region's error, and how far a zone may depart from the rest.
"""
