"""The land classes: their colours, names, roles and areas."""
