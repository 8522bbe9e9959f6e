"""Paths as Python's libraries and Spark write them, and the files that they name."""

import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO
from urllib.parse import unquote

from lamina._errors import Error

Path = str | os.PathLike[str]

SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:/", re.IGNORECASE)
LOCAL_URI = re.compile(r"file:(?://(?:localhost)?(?=/)|(?=/[^/]))", re.IGNORECASE)


def local_path(path: Path) -> str:
    """An absolute path. A URI of another place would otherwise name a new directory here."""
    text = os.fspath(path)
    if "\0" in text:
        raise Error("invalid", "a path cannot contain a NUL character")
    if uri := LOCAL_URI.match(text):
        return unquote(text[uri.end() :], errors="surrogateescape")
    if SCHEME.match(text):
        raise Error("invalid", f"{text} is not on a local or mounted file system")
    return os.path.join(os.getcwd(), text)


def is_parquet(path: str, format: str | None) -> bool:
    if format is not None:
        return format == "parquet"
    return os.path.isdir(path) or path.lower().endswith((".parquet", ".pq"))


@contextmanager
def replacing(path: str) -> Iterator[BinaryIO]:
    """A file that takes the path's place once it is complete. A pipe or a device is written directly."""
    is_special = os.path.exists(path) and not os.path.isfile(path)
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".lamina-export-{uuid.uuid4()}")
    try:
        with open(path if is_special else draft, "wb") as file:
            yield file
            if is_special:
                return
            file.flush()
            os.fsync(file.fileno())
        if os.path.exists(target):
            shutil.copymode(target, draft)
        os.replace(draft, target)
    except OSError as error:
        code = {errno.ENOENT: "not_found", errno.EISDIR: "invalid"}.get(error.errno or 0, "io")
        raise Error(code, f"cannot write {path}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            os.remove(draft)
