"""The account's tables as an official reads them, for the report and the workbook."""
