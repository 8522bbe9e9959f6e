"""The part of lamina.h that the package uses, through ctypes."""

import ctypes
import os
from collections.abc import Callable
from ctypes import (
    POINTER,
    Structure,
    byref,
    c_bool,
    c_char,
    c_char_p,
    c_double,
    c_int,
    c_int64,
    c_size_t,
    c_uint8,
    c_uint32,
    c_uint64,
    c_void_p,
)
from pathlib import Path
from typing import Any, Self

from lamina._errors import Error

# The package is PREFIX/lib/python/lamina. In a build tree that is a link, so it is not resolved.
PREFIX = Path(os.environ.get("LAMINA_PREFIX") or Path(__file__).parent.parent.parent.parent).absolute()
RECEIPT_SIZE = 64

try:
    library = ctypes.CDLL(str(PREFIX / "lib" / "liblamina.so"))
except OSError as error:
    raise ImportError(
        f"{error}; set LAMINA_PREFIX to the directory that has Lamina's bin/ and lib/"
    ) from None

library.lamina_code_name.restype = c_char_p
library.lamina_stage_txn.restype = c_void_p
library.lamina_txn_version.restype = c_uint64


class Status(Structure):
    _fields_ = [("code", c_int), ("message", c_char * 1024)]


class Type(Structure):
    _fields_ = [("kind", c_uint8), ("precision", c_uint8), ("scale", c_uint8)]


class Content(ctypes.Union):
    _fields_ = [("integer", c_int64), ("real", c_double), ("bytes", c_char_p)]


class Value(Structure):
    _fields_ = [("type", Type), ("size", c_uint32), ("content", Content)]


class Point(Structure):
    _fields_ = [("kind", c_int), ("version", c_uint64), ("time", c_int64), ("tag", c_char_p)]


class CommitInfo(Structure):
    _fields_ = [
        ("version", c_uint64),
        ("time", c_int64),
        ("inserted", c_uint64),
        ("updated", c_uint64),
        ("deleted", c_uint64),
        ("changed", c_bool),
        ("replayed", c_bool),
    ]


class Definition(Structure):
    """Only the fields that come first, as the engine allocates it."""

    _fields_ = [
        ("name", c_char_p),
        ("columns", c_void_p),
        ("column_count", c_size_t),
        ("key", POINTER(c_char_p)),
        ("key_count", c_size_t),
        ("partition_by", POINTER(c_char_p)),
        ("partition_count", c_size_t),
    ]


class TableEntry(Structure):
    _fields_ = [
        ("id", c_uint64),
        ("definition", POINTER(Definition)),
        ("dropped", c_bool),
        ("written", c_bool),
    ]


class TagEntry(Structure):
    _fields_ = [("name", c_char * 256), ("version", c_uint64)]


class Condition(Structure):
    _fields_ = [("column", c_char_p), ("test", c_int), ("values", POINTER(Value)), ("value_count", c_size_t)]


class Filter(Structure):
    _fields_ = [("conditions", POINTER(Condition)), ("count", c_size_t)]


class ArrowOptions(Structure):
    _fields_ = [
        ("columns", POINTER(c_char_p)),
        ("column_count", c_size_t),
        ("filter", POINTER(Filter)),
        ("split", c_uint32),
        ("split_count", c_uint32),
        ("closes_txn", c_bool),
    ]


class ArrowStream(Structure):
    _fields_ = [
        ("get_schema", c_void_p),
        ("get_next", c_void_p),
        ("get_last_error", c_void_p),
        ("release", ctypes.CFUNCTYPE(None, c_void_p)),
        ("private_data", c_void_p),
    ]


library.lamina_table_definition.restype = POINTER(Definition)


def call(function: Callable[..., int], *arguments: Any) -> None:
    """Calls a function whose last parameter is a status. Integers must be given in their C types."""
    status = Status()
    if function(*arguments, byref(status)) != 0:
        raise Error(library.lamina_code_name(status.code).decode(), status.message.decode(errors="replace"))


class Handle:
    """A handle that a function of the engine makes. It closes after `with`, or with its last reference."""

    def __init__(self, make: Callable[..., int], close: Callable[..., None], *arguments: Any) -> None:
        self._close = close
        self._as_parameter_ = c_void_p()
        call(make, *arguments, byref(self._as_parameter_))

    def give_away(self) -> None:
        self._as_parameter_.value = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._close(self._as_parameter_)
        self.give_away()

    __del__ = __exit__


def c_text(text: str, what: str) -> bytes:
    if not isinstance(text, str):
        raise Error("invalid", f"{what} must be a string, not {type(text).__name__}")
    if "\0" in text:
        raise Error("invalid", f"{what} cannot contain a NUL character")
    return text.encode(errors="surrogatepass")


def begin_read(db: Handle, point: Point | None = None) -> Handle:
    return Handle(library.lamina_begin_read, library.lamina_txn_close, db, point and byref(point))


def find_table(txn: Handle | c_void_p, name: str) -> c_uint64:
    table_id = c_uint64()
    call(library.lamina_find_table, txn, c_text(name, "a table's name"), byref(table_id))
    return table_id


def open_table(txn: Handle, name: str) -> Handle:
    return Handle(library.lamina_table_open, library.lamina_table_close, txn, find_table(txn, name))
