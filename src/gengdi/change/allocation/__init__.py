"""Placing the demand on cells, with the CARS or the MSVM-CA cellular automaton."""
