"""Hosts: Lua states that have the database open. Each call borrows one, so threads work side by side."""

import json
import os
import signal
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from ctypes import addressof, byref, c_char_p, c_void_p, pointer
from typing import Any

from lamina._data import Pieces
from lamina._errors import Error
from lamina._native import HostData, OpenPiece, Report, Status, Stream, library
from lamina._values import to_lua

Progress = Callable[[dict[str, Any]], object]


class _Feeder:
    """Hands pieces to a write, and keeps what they raise, which cannot pass through C."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self.label: bytes | None = None

    def open_piece(self, _context: None, index: int, piece: Any) -> None:
        try:
            reader, label, piece[0].is_last = self.pieces.open(index)
            piece[0].label = self.label = None if label is None else os.fsencode(label)
            reader._export_to_c(addressof(piece[0].stream))
        except BaseException as error:
            self.pieces.failure = error


class _Reporter:
    """The same for a function that is told of progress."""

    def __init__(self, progress: Progress | None) -> None:
        self.progress = progress
        self.failure: BaseException | None = None

    def report(self, _context: None, text: bytes) -> bool:
        try:
            assert self.progress is not None
            self.progress(json.loads(text))
        except BaseException as error:
            self.failure = error
        return self.failure is None


class Host:
    """For one thread at a time."""

    def __init__(self, path: str, options: Mapping[str, Any]) -> None:
        self._handle, self._process, status = c_void_p(), os.getpid(), Status()
        text = to_lua(options)[1:-1]
        if library().lamina_host_open(os.fsencode(path), text, byref(self._handle), byref(status)) != 0:
            raise status.error()

    @property
    def is_inherited(self) -> bool:
        """A forked child must leave its parent's hosts alone."""
        return self._process != os.getpid()

    def close(self) -> None:
        handle, self._handle = self._handle, c_void_p()
        if not self.is_inherited:
            library().lamina_host_close(handle)

    def call(
        self,
        name: str,
        *arguments: Any,
        pieces: Pieces | None = None,
        rows: Stream | None = None,
        progress: Progress | None = None,
    ) -> Any:
        if not self._handle or self.is_inherited:
            raise Error("closed", "the database is closed, or this process has inherited it")
        data, result, status = HostData(), c_char_p(), Status()
        if pieces is not None:
            data.open_piece = OpenPiece(_Feeder(pieces).open_piece)
        if rows is not None:
            data.rows = pointer(rows.raw)
        reporter = _Reporter(progress)
        if progress is not None:
            if not callable(progress):
                raise Error("invalid", "progress must be a function")
            data.progress = Report(reporter.report)
        text = to_lua(arguments)[1:-1]
        if library().lamina_host_call(
            self._handle, name.encode(), text, byref(data), byref(result), byref(status)
        ):
            raise reporter.failure or (pieces and pieces.failure) or status.error()
        return json.loads((result.value or b"null").decode(errors="surrogateescape"))

    @contextmanager
    def interruptible(self) -> Iterator[None]:
        """Lets Ctrl-C cancel what runs inside, unless the program has its own use for the signal."""
        is_main = threading.current_thread() is threading.main_thread()
        if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
            yield
            return
        interrupted = False
        try:
            self.call("trap_interrupts", True)
            yield
        except Error as error:
            interrupted = error.code == "closed" and "was interrupted" in error.message
            raise
        finally:
            if self.call("trap_interrupts", False) or interrupted:
                raise KeyboardInterrupt from None


def _close_all(hosts: list[Host]) -> None:
    with suppress(IndexError):
        while True:
            hosts.pop().close()


class Hosts:
    """The idle hosts of one database. They close with the last reference to this, or at the exit."""

    def __init__(self, path: str, options: Mapping[str, Any]) -> None:
        self.path = path
        self._options = options
        self._idle: list[Host] = []
        self.are_attached = "attach" in options
        weakref.finalize(self, _close_all, self._idle)

    def close_idle(self) -> None:
        _close_all(self._idle)

    def open_another(self) -> Host:
        """It is the caller's to close."""
        return Host(self.path, self._options)

    def _take(self) -> Host:
        while True:
            try:
                host = self._idle.pop()
            except IndexError:
                return self.open_another()
            if not host.is_inherited:
                return host

    @contextmanager
    def borrow(self) -> Iterator[Host]:
        host = self._take()
        try:
            yield host
        finally:
            self._idle.append(host)

    def call(
        self, name: str, *arguments: Any, pieces: Pieces | None = None, rows: Stream | None = None
    ) -> Any:
        with self.borrow() as host:
            return host.call(name, *arguments, pieces=pieces, rows=rows)
