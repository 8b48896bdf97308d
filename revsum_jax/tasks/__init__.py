"""A file for each kind of model, with all that differs between the kinds, and their registry."""
