"""Commits as events of a file descriptor."""

import threading
import weakref
from typing import Self

from lamina._errors import Error
from lamina._host import Host


class Notifier:
    """Its descriptor is readable from each commit by any process until `clear`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._lock = threading.Lock()
        self._close = weakref.finalize(self, host.close)
        self._fd = int(host.call("watch"))

    def fileno(self) -> int:
        if not self._close.alive:
            raise Error("closed", "the notifier is closed")
        return self._fd

    fd = fileno

    def clear(self) -> None:
        with self._lock:
            self._host.call("clear_watch")

    def close(self) -> None:
        with self._lock:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
