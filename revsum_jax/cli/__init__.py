"""The `revsum` command: argument parsing and printing."""

import os
import sys
from collections.abc import Sequence

from revsum_jax.cli.arguments import parse_arguments
from revsum_jax.cli.logs import log_to_stderr
from revsum_jax.config.loading import run_file
from revsum_jax.errors import Stopped, UserError
from revsum_jax.system.host import prepare_host


def main(argv: Sequence[str] | None = None) -> int:
    """Runs one command and returns its exit status."""
    prepare_host()
    log_to_stderr()
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        for file in getattr(arguments, "model_file", ()):
            run_file(file)
        arguments.run_command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # As under `| head`. Python would fail again flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (UserError, OSError) as error:
        print(f"revsum: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt as interrupt:
        print("revsum: interrupted", file=sys.stderr)
        return interrupt.exit_status if isinstance(interrupt, Stopped) else 130
    return 0
