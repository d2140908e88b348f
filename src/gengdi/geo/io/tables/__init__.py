"""Tables and the points in them, as spreadsheets and people save them."""
