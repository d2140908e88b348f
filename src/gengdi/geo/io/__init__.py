"""Every reader and writer of files."""
