"""Python's values as the arguments of a Lua call."""

import math
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

import pyarrow as pa

from lamina import _json
from lamina._errors import Error

Where = Mapping[str, Any]
Time = datetime | date | str
Point = int | str | Time | Mapping[str, Any]
"""A version's number, a tag, a `datetime` or `date`, or as in Lua a dict such as {"tag": "audit"}."""

NOT_PLAIN = re.compile(rb"[^A-Za-z0-9 _.,:()*=<>?/+-]")
BIGINTS = range(-(2**63), 2**63)


class _Null:
    """SQL's NULL. A plain None is Lua's nil, which leaves an option or an argument out."""


NULL = _Null()


@dataclass
class _Number:
    """A `Decimal` for SQL. Where they meet no column, its digits alone would stay text."""

    value: Decimal


@dataclass
class _Document:
    """A dict or a list for SQL, which takes it as the value for a json column."""

    text: str


def _text(content: bytes) -> bytes:
    return b'"%s"' % NOT_PLAIN.sub(lambda found: b"\\x%02x" % found[0][0], content)


def _real(number: float) -> bytes:
    if math.isfinite(number):
        return number.hex().encode()
    return b"0/0" if math.isnan(number) else b"1/0" if number > 0 else b"-1/0"


def _time(time: datetime) -> str:
    if time != time or getattr(time, "nanosecond", None):  # Both come from pandas.
        raise Error("invalid", f"{time!r} is not a time in whole microseconds")
    return (time if time.utcoffset() is None else time.astimezone(UTC)).replace(tzinfo=None).isoformat(" ")


def to_lua(value: Any) -> bytes:
    """Lua has no decimals, dates or times, so they go as text, which columns and SQL convert."""
    match value:
        case str():
            try:
                return _text(value.encode(errors="surrogateescape"))
            except UnicodeEncodeError:
                raise Error("invalid", f"{value!r} is not valid Unicode") from None
        case None:
            return b"nil"
        case bool():
            return b"true" if value else b"false"
        case int() if int(value) in BIGINTS:
            return b"%#x" % (value % 2**64)  # Lua would read the least integer's digits as a float.
        case dict() | Mapping():
            return b"{%s}" % b",".join(
                b"[%s]=%s" % (to_lua(key), to_lua(item)) for key, item in value.items()
            )
        case list() | tuple():
            return b"{%s}" % b",".join(map(to_lua, value))
        case _Null():
            return b"null"
        case _Number():
            return b"decimal(%s)" % to_lua(value.value)
        case _Document():
            return b"json(%s)" % to_lua(value.text)
        case Integral() if int(value) in BIGINTS:
            return to_lua(int(value))
        case Integral():
            raise Error("invalid", f"the integer {value} has more than 64 bits; give it as a Decimal")
        case Real():
            return _real(float(value))
        case Decimal():
            return to_lua(f"{value:f}" if value.is_finite() and abs(value.adjusted()) < 100 else str(value))
        case bytes() | bytearray() | memoryview():
            return _text(bytes(value))
        case datetime():
            return to_lua(_time(value))
        case date():
            return to_lua(value.isoformat())
    raise Error("invalid", f"a value cannot be of {type(value)}")


def scalar(value: Any) -> Any:
    """A value for a column: of a condition, or of a parameter."""
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    elif str(getattr(value, "dtype", "")) == "bool":  # Of NumPy.
        value = bool(value)
    if isinstance(value, Mapping | list | tuple):
        raise Error("invalid", f"a value cannot be a {type(value).__name__}")
    to_lua(value)
    return NULL if value is None else value


def parameter(value: Any) -> Any:
    if isinstance(value, _json.NESTED_VALUES):
        return _Document(_json.of_value(value))
    value = scalar(value)
    return _Number(value) if isinstance(value, Decimal) and value.is_finite() else value


def sql_arguments(call: Callable[..., Any], text: str, parameters: Iterable[Any]) -> list[Any]:
    """The parameters of SQL: values in order, or one dict of them by name."""
    match list(parameters):
        case [Mapping() as named] if "?" not in text or call("names_parameters", text):
            return [{name: parameter(value) for name, value in named.items()}]
        case values:
            return [parameter(each) for each in values]


def names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def point(version: int | None, time: Time | None, tag: str | None) -> dict[str, Any]:
    try:
        to_lua(version)
    except Error as error:
        raise Error("invalid", f"the version: {error}") from None
    given = {"version": version, "time": time, "tag": tag}
    return {name: value for name, value in given.items() if value is not None}


def to_point(given: Point | None) -> dict[str, Any] | None:
    if isinstance(given, Mapping):
        return dict(given)
    if isinstance(given, str):
        return {"time" if given[:1].isdigit() and given[4:5] == "-" else "tag": given}
    return None if given is None else {"time" if hasattr(given, "isoformat") else "version": given}


def _operand(value: Any, column: pa.DataType) -> Any:
    """Only a decimal column compares with text, so for any other a Decimal becomes the number that it is."""
    if isinstance(value, Decimal) and not pa.types.is_decimal(column):
        if value.is_finite() and value.adjusted() < 19 and value == int(value) and int(value) in BIGINTS:
            return int(value)
        if not value.is_finite() or Decimal(repr(float(value))) == value:
            return float(value)
    return scalar(value)


def _tests(wanted: Any, column: pa.DataType) -> dict[str, Any]:
    tests = dict(wanted) if isinstance(wanted, Mapping) else {"eq": wanted}
    if not tests:
        raise Error("invalid", "it has no test")
    for test, operand in tests.items():
        if test != "any_of":
            tests[test] = _operand(operand, column)
        elif isinstance(operand, str | bytes) or not isinstance(operand, Iterable):
            raise Error("invalid", "any_of takes a list")
        else:
            tests[test] = [_operand(value, column) for value in operand]
    return tests


def conditions(where: Where, schema: pa.Schema) -> dict[str, dict[str, Any]]:
    """`where` as Lua takes it."""
    if not isinstance(where, Mapping):
        raise Error("invalid", "where must be a dict from columns to values or tests")
    types = {field.name.lower(): field.type for field in schema}
    checked = {}
    for column, wanted in where.items():
        try:
            checked[column] = _tests(wanted, types.get(str(column).lower(), pa.int64()))
        except Error as error:
            raise Error(error.code, f"the condition on column '{column}': {error}") from None
    return checked
