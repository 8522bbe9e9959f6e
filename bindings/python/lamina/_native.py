"""lamina_host.h through ctypes, which releases the GIL for each call."""

import ctypes
import functools
import os
from collections.abc import Iterator
from ctypes import (
    CFUNCTYPE,
    POINTER,
    Structure,
    addressof,
    byref,
    c_bool,
    c_char,
    c_char_p,
    c_int,
    c_int64,
    c_size_t,
    c_void_p,
)
from pathlib import Path
from typing import Self

import pyarrow as pa

from lamina._errors import Error


class Status(Structure):
    _fields_ = [("code", c_int), ("message", c_char * 1024)]

    def error(self) -> Error:
        return Error(library().lamina_code_name(self.code).decode(), self.message.decode(errors="replace"))


class ArrowSchema(Structure):
    _fields_ = [
        ("format", c_char_p),
        ("name", c_char_p),
        ("metadata", c_void_p),
        ("flags", c_int64),
        ("n_children", c_int64),
        ("children", c_void_p),
        ("dictionary", c_void_p),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("private_data", c_void_p),
    ]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.release:
            self.release(addressof(self))


class ArrowArray(Structure):
    _fields_ = [
        ("counts", c_int64 * 5),
        ("pointers", c_void_p * 3),
        ("release", c_void_p),
        ("private_data", c_void_p),
    ]


class ArrowStream(Structure):
    _fields_ = [
        ("get_schema", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_next", CFUNCTYPE(c_int, c_void_p, c_void_p)),
        ("get_last_error", c_void_p),
        ("release", CFUNCTYPE(None, c_void_p)),
        ("private_data", c_void_p),
    ]


class Piece(Structure):
    _fields_ = [("stream", ArrowStream), ("label", c_char_p), ("is_last", c_bool)]


OpenPiece = CFUNCTYPE(None, c_void_p, c_size_t, POINTER(Piece))
Report = CFUNCTYPE(c_bool, c_void_p, c_char_p)


class HostData(Structure):
    _fields_ = [
        ("open_piece", OpenPiece),
        ("context", c_void_p),
        ("rows", POINTER(ArrowStream)),
        ("progress", Report),
    ]


def prefix() -> Path:
    """A wheel has the prefix inside the package. Otherwise the package is PREFIX/lib/python/lamina."""
    package = Path(__file__).absolute().parent  # In a build tree this is a link, so it is not resolved.
    inside = package / "_prefix"
    return inside if inside.exists() else Path(os.environ.get("LAMINA_PREFIX") or package.parents[2])


@functools.cache
def library() -> ctypes.CDLL:
    try:
        loaded = ctypes.CDLL(str(prefix() / "lib" / "liblamina-host.so.0"))
    except OSError as error:
        raise ImportError(
            f"{error}; set LAMINA_PREFIX to the directory that has Lamina's bin/ and lib/"
        ) from None
    loaded.lamina_code_name.restype = c_char_p
    return loaded


class Stream:
    """A place for a stream that Lamina makes. It is released after `with`, or with its last reference."""

    def __init__(self) -> None:
        self.raw = ArrowStream()

    def _check(self, error: int) -> None:
        if error != 0:
            status = Status()
            library().lamina_stream_status(byref(self.raw), byref(status))
            raise status.error()

    @functools.cached_property
    def schema(self) -> pa.Schema:
        schema = ArrowSchema()
        self._check(self.raw.get_schema(addressof(self.raw), addressof(schema)))
        return pa.Schema._import_from_c(addressof(schema))

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Unlike `reader`, this fails with the error's code, and lets Ctrl-C in between batches."""
        while True:
            array = ArrowArray()
            self._check(self.raw.get_next(addressof(self.raw), addressof(array)))
            if not array.release:
                return
            yield pa.RecordBatch._import_from_c(addressof(array), self.schema)

    def read(self) -> pa.Table:
        with self:
            return pa.Table.from_batches(list(self.batches()), self.schema)

    def read_if_filled(self) -> pa.Table | None:
        return self.read() if self.raw.release else None

    def reader(self) -> pa.RecordBatchReader:
        """Takes the stream, which other threads can then read without the GIL."""
        return pa.RecordBatchReader._import_from_c(addressof(self.raw))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self.raw.release:
            self.raw.release(addressof(self.raw))

    __del__ = __exit__
