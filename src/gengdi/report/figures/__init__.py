"""Maps and charts as figures for paper, drawn with matplotlib."""
