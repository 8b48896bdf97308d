"""Apart from `__init__.py`, which imports what needs this."""

__version__ = "0.1.0"
