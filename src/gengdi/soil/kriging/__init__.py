"""Variograms and ordinary kriging, on plain arrays.

Kriging
-------
Distances are in metres: in the covariates' or the samples' projection, or for degrees and Web
Mercator in UTM. The exploration gives descriptive statistics, a Q-Q plot and the Kolmogorov-Smirnov
test with Lilliefors's correction. The sample variogram has gstat's default bins and weights, and
the best fit of three models is used. A nugget under 25% of the sill is strong spatial dependence,
and one over 75% weak.

Samples at one place count as their mean, with a smaller nugget. Local kriging sorts the cells into
a quadtree, and eliminates the samples that a node's cells have in common once for all of them. Each
cell still gets an exact solution for its own nearest samples.

A Gaussian variogram without a nugget oscillates between close samples, so a fitted one has a nugget
of at least 1%. The nugget is raised if kriging leaves the samples' range by over a standard
deviation, or predicts far worse than the mean. A fixed variogram is tried on the map before any
test, and a note gives its new nugget.
"""
