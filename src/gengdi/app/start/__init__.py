"""The first page: from a folder of files to a project."""
