"""The page on which scenarios are copied, given rates or demand, and drawn on the map."""
