"""Handing the results on: the report, Word, the workbook, figures and GIS layers."""
