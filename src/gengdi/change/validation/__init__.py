"""Scoring simulations against observed change that they have not seen.

Validation
----------
With three maps or more, the model learns from the earlier ones, and is given only the true class
totals of the last. With two, each third of about 150 square blocks is simulated, with its true
totals, by a model that learned from the rest. Restrictions describe the future, and play no part.

The figure of merit is hits / (hits + misses + wrong hits + false alarms). It stands with its parts,
quantity and allocation disagreement, kappa and overall accuracy, beside three naive maps: no
change, the same flows at random, and the same flows nearest to each growing class. It is also given
for windows of 2 to 64 cells, within which a near miss counts. AUC is per class, over the cells of
the classes from which any cell became it.

NP, PD, LPI and LSI are defined as in pylandstats, with eight neighbours. PD takes the cell size
that the map states, unless that is over 1% from the true one.
"""
