"""The one exception that the command line reports without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the cause."""
