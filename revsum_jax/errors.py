"""The one exception that the command line reports without a traceback."""


class UserError(Exception):
    """Something the user can put right. The message names the cause."""


class Stopped(KeyboardInterrupt):
    """A signal ended training on every host, and the step that it had reached is saved."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.exit_status = 128 + signal_number
