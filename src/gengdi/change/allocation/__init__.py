"""Placing the demand on cells, with the CARS or the MSVM-CA cellular automaton.

Allocation
----------
The automaton is CARS, from the PLUS model (Liang et al., 2021). A cell's overall probability of
becoming a class is its suitability times a neighbourhood effect, which is counted anew in each of
about ten rounds. Cells with no neighbour of the class take part only as random patch seeds. A
threshold descends from round to round, and a cell that passes for several classes picks one by
roulette. It departs from the published form in four ways:

- Every flow has its own quota in each zone, not only every class.
- The demand coefficient is solved in each round, so that the round's part of the quota passes.
- The neighbourhood weight is an exponent on the share; 1 gives the published product. As a factor
  it could not change the order of cells within a flow. The default is small, as the model has
  already seen the neighbourhood.
- All cells move at once, with random numbers keyed by seed, round and cell.

A later year continues from the earlier one's map. Placing change on the best cells gives a smoother
landscape than the real one. `patch_size` makes each class's suitability rougher or smoother until
its new patches have the mean size wanted, which takes seven more allocations. In a test, the size
comes from the change that the model learned from.
"""
