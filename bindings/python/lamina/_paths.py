"""Paths as Python's libraries and Spark write them."""

import os
import re
from urllib.parse import unquote

from lamina._errors import Error

Path = str | os.PathLike[str]

SCHEME = re.compile(r"[a-z][a-z0-9+.-]*:/", re.IGNORECASE)
LOCAL_URI = re.compile(r"file:(?://(?:localhost)?(?=/)|(?=/[^/]))", re.IGNORECASE)


def local_path(path: Path) -> str:
    """An absolute path. A URI of another place would otherwise name a new directory here."""
    text = os.fspath(path)
    if uri := LOCAL_URI.match(text):
        return unquote(text[uri.end() :], errors="surrogateescape")
    if SCHEME.match(text):
        raise Error("invalid", f"{text} is not on a local or mounted file system")
    return os.path.join(os.getcwd(), text)
