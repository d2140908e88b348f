"""The soil map: its grid and cells, its predictions and its grades."""
