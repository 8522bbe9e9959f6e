"""A transaction, which has one host from its start to its end."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from lamina._commit import Commit, to_commit
from lamina._errors import Error
from lamina._host import Host
from lamina._session import Session


@dataclass(frozen=True)
class Counts:
    """What one write has done within a transaction."""

    inserted: int = 0
    updated: int = 0
    deleted: int = 0
    returned: pa.Table | None = field(default=None, compare=False)


class Transaction(Session[Counts]):
    """It reads one version with its own writes on top. A call that fails leaves the others in place."""

    def __init__(self, host: Host) -> None:
        self._host: Host | None = host
        self._lock = threading.RLock()
        self._is_busy = False
        self.commit: Commit | None = None  # Set at the end of the `with` block.

    @contextmanager
    def _reading(self) -> Iterator[Host]:
        with self._lock:
            if self._host is None:
                raise Error("closed", "the transaction has ended")
            if self._is_busy:
                raise Error("invalid", "the data of a write cannot use the write's own transaction")
            self._is_busy = True
            try:
                yield self._host
            finally:
                self._is_busy = False

    def _writing(self, creates: bool = False) -> AbstractContextManager[Host]:
        return self._reading()

    def _outcome(self, commit: Mapping[str, Any] | None, host: Host) -> Counts:
        if not commit:
            return Counts()
        return Counts(commit["inserted"], commit["updated"], commit["deleted"], commit.get("returned"))

    def _end(self, call: str) -> Any:
        with self._lock:
            if self._host is None or self._host.is_inherited:
                return None
            with self._reading() as host:
                self._host = None
                return host.call(call)

    def _finish(self) -> None:
        commit = self._end("commit")
        self.commit = commit and to_commit(commit)

    def _drop_if_empty(self, table: str) -> None:
        if self._ask("t:count", table) == 0:
            self._change("drop_table", table)

    def rollback(self) -> None:
        """Ends the transaction without a commit. Does nothing if it has ended."""
        self._end("rollback")
