"""The eligibility screen: which land may become cropland.

The eligibility screen
----------------------
A class with no role fails the rule `not_reclaimable`. `recoverable` areas, and parcels marked JKHF
or GCHF, lift that rule and those for forest and water, but never open built land. Slope is worked
out by Horn's method on the elevation model's own grid, and averaged over each cell. An entry of
`exclude` has a `name` and a layer, and is one of:

- an area, with `value` and `outside` as usual;
- `below`, `above` or both, on a raster's values, on a vector layer's `field`, or without one on the
  distance to it in metres;
- the same on the map that `[soil]` makes in this run: `{ path = "soil", below = 10 }`.

Where a layer has no value the rule is not applied, and a note counts those cells. In
`balance/excluded.tif` a pixel holds the sum of the codes of the rules that it fails, and 0 if it is
eligible. `balance/rules.csv` has each rule's `code`, the area that fails it, the area that fails it
alone, and any exception for recoverable land.
"""
