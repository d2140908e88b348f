"""Making scenarios before any run: their keys, their demand in areas, and their drawings."""
