"""Pins a data frame's version in the driver, from `load()` for as long as Spark can reach the data frame.

A data source cannot do this itself: Spark runs it only in short-lived workers, and after `.schema(...)` does
not call it before the first action. So this wraps four public methods of `DataFrameReader`, and changes
nothing that they do for another format.
"""

import functools
import threading
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from pyspark.sql.readwriter import DataFrameReader

from lamina import Error, Scan

PINNED_OPTION = "pinned_version"

_settings: WeakKeyDictionary[Any, dict[str, Any]] = WeakKeyDictionary()
_pins: list[tuple[Any, Any, Scan]] = []  # A session's context, a weak reference in its JVM, and the pin.
_pins_lock = threading.Lock()


def _wrap(method: str, around: Callable[..., Any]) -> None:
    original = getattr(DataFrameReader, method)

    @functools.wraps(original)
    def wrapped(reader: Any, *arguments: Any, **named: Any) -> Any:
        return around(functools.partial(original, reader), reader, *arguments, **named)

    setattr(DataFrameReader, method, wrapped)


def _note(reader: Any, settings: Mapping[str, Any]) -> None:
    _settings.setdefault(reader, {}).update({name.lower(): value for name, value in settings.items()})


def _format(original: Callable[..., Any], reader: Any, source: str) -> Any:
    _note(reader, {"format": source})
    return original(source)


def _option(original: Callable[..., Any], reader: Any, key: str, value: Any) -> Any:
    _note(reader, {key: value})
    return original(key, value)


def _options(original: Callable[..., Any], reader: Any, /, **options: Any) -> Any:
    _note(reader, options)
    return original(**options)


def _keep(frame: Any, pin: Scan) -> None:
    """Every plan that is derived from the data frame refers to its table in the JVM."""
    session = frame.sparkSession
    reference = session._jvm.java.lang.ref.WeakReference(frame._jdf.queryExecution().analyzed().table())
    with _pins_lock:
        _pins[:] = [each for each in _pins if each[0]._jsc is not None and each[1].get() is not None]
        _pins.append((session.sparkContext, reference, pin))


def install(name: str, pin: Callable[[Mapping[str, str]], Scan]) -> None:
    """`pin` opens a scan for the options of a read in the format `name`."""

    def load(
        original: Callable[..., Any],
        reader: Any,
        /,
        path: Any = None,
        format: str | None = None,
        schema: Any = None,
        **options: Any,
    ) -> Any:
        _note(reader, options | ({} if format is None else {"format": format}))
        given = _settings[reader] | ({} if path is None else {"path": path})
        if str(given.pop("format", "")).lower() != name:
            return original(path, format, schema, **options)
        given.pop(PINNED_OPTION, None)
        try:
            scan = pin({key: str(value) for key, value in given.items() if value is not None})
        except Error:
            # The data source meets the same failure, and reports it in Spark's way.
            return original(path, format, schema, **options | {PINNED_OPTION: ""})
        frame = original(path, format, schema, **options | {PINNED_OPTION: scan.version})
        _keep(frame, scan)
        return frame

    _wrap("format", _format)
    _wrap("option", _option)
    _wrap("options", _options)
    _wrap("load", load)
