"""The land classes of a project that may be unfinished: reading them, and editing them."""
