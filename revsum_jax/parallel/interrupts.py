"""Holds back Ctrl-C and SIGTERM until every host has reached one step and it is saved."""

import contextlib
import signal
import threading
from collections.abc import Iterator

import jax

from revsum_jax.errors import Stopped
from revsum_jax.parallel.sharding import DataParallel


class StopRequest:
    def __init__(self, parallel: DataParallel) -> None:
        self.signal_number = 0  # What this host has received.
        self._parallel = parallel
        self._vote: jax.Array | int = 0

    def is_agreed(self) -> bool:
        """Call after each dispatch. It turns true on every host at the same one."""
        if jax.process_count() == 1:
            return bool(self.signal_number)
        # A vote is read one dispatch late, so that the devices have work meanwhile.
        earlier, self._vote = self._vote, self._parallel.largest_among_hosts(self.signal_number)
        return bool(jax.device_get(earlier))


@contextlib.contextmanager
def deferred_stop(parallel: DataParallel) -> Iterator[StopRequest]:
    """A signal to any host raises `Stopped` on all when the block ends.

    A second Ctrl-C is raised at once. A second SIGTERM isn't, since schedulers repeat it.
    """
    request = StopRequest(parallel)

    def on_signal(number: int, _: object) -> None:
        request.signal_number = number
        if number == signal.SIGINT:
            signal.signal(number, previous[signal.SIGINT])

    # Only the main thread may handle signals.
    on_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if on_main_thread else ()
    previous = {number: signal.signal(number, on_signal) for number in numbers}
    try:
        yield request
        # This also holds the other hosts until the leader's save is complete.
        received = int(parallel.largest_among_hosts(request.signal_number))
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if received:
        raise Stopped(received)
