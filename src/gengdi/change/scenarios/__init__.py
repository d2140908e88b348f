"""From a scenario's settings to its simulated maps and their uncertainty.

Plans
-----
In an `encouraged` area, a probability p of becoming the class `to` counts as p ^ (1 - `strength`),
and the demand stays the same. A `required` area is that class from `year` on. Within `radius` of
`seeds` the class is required, and around that it is encouraged, by a `strength` that fades out at
four radii. `from` confines an entry to some classes, and without `year` it holds from the last map.

The simulation stops at each year in which the plan changes, with the demand of that year; a table
that has no row for it is interpolated. It goes on with suitability worked out anew, from that
year's drivers and required land, so that growth gathers around a new town. Required land appears in
the map of its own year, and everything else acts on the years after it.

Until its year, required land becomes no other class. It counts towards its class's demand. If it
exceeds what is left of that, projected totals follow the plan, with a note, and a table is an
error. Cells that `restricted` or `allowed` bar are left out, with a note.
"""
