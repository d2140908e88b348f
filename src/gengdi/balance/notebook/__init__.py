"""The balance in a notebook."""
