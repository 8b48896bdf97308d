"""A file for each family of models: its equations, and the options that it reads."""
