"""Python's values, conditions and points in history as the engine takes them.

ctypes cuts a number down to its C type without a word, so each is checked here first.
"""

import operator
from collections.abc import Iterable, Mapping
from ctypes import byref
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from lamina._errors import Error
from lamina._native import Condition, Content, Filter, Point, Type, Value, c_text, call, library

Where = Mapping[str, Any]

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
BOOLEAN, BIGINT, DOUBLE, DECIMAL, STRING, BINARY, DATE, TIMESTAMP = 1, 3, 5, 6, 7, 8, 9, 10
NARROW_PRECISION, MAX_PRECISION = 18, 38
MAX_VALUE_BYTES = 64 << 20
AT_VERSION, AT_TIME, AT_TAG = 1, 2, 3
TESTS = ["eq", "ne", "lt", "le", "gt", "ge", "any_of"]


def whole_number(number: Any, what: str, least: int = 0, most: int = 2**63 - 1) -> int:
    if isinstance(number, bool) or not isinstance(number, Integral) or not least <= int(number) <= most:
        raise Error("invalid", f"{what} must be a whole number from {least} to {most}, not {number!r}")
    return operator.index(number)


def names(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)


def _bytes_value(kind: int, content: bytes) -> Value:
    if len(content) > MAX_VALUE_BYTES:
        raise Error("limit", f"a value of {len(content)} bytes is over the limit of 64 MiB")
    return Value(Type(kind), len(content), Content(bytes=content))


def _decimal_value(number: Decimal) -> Value:
    if number.is_finite() and abs(number.adjusted()) <= MAX_PRECISION:
        numerator, denominator = number.as_integer_ratio()
        for scale in range(MAX_PRECISION + 1):
            units, rest = divmod(numerator * 10**scale, denominator)
            if rest != 0 or abs(units) >= 10**MAX_PRECISION:
                continue
            if scale <= NARROW_PRECISION and abs(units) < 10**NARROW_PRECISION:
                return Value(Type(DECIMAL, NARROW_PRECISION, scale), 0, Content(units))
            wide = (units + 2**127).to_bytes(16, "big")
            return Value(Type(DECIMAL, MAX_PRECISION, scale), len(wide), Content(bytes=wide))
    return to_value(str(number))  # A decimal column compares with text of any length.


def _time_value(time: datetime) -> Value:
    if time != time or getattr(time, "nanosecond", None):  # Both come from pandas.
        raise Error("invalid", f"{time!r} is not a time in whole microseconds")
    since_epoch = (time.replace(tzinfo=UTC) if time.tzinfo is None else time) - EPOCH
    return Value(Type(TIMESTAMP), 0, Content(since_epoch // timedelta(microseconds=1)))


def to_value(value: Any) -> Value:
    match value:
        case None:
            return Value()
        case bool():
            return Value(Type(BOOLEAN), 0, Content(value))
        case Integral():
            return Value(Type(BIGINT), 0, Content(whole_number(value, "an integer", least=-(2**63))))
        case Real():
            return Value(Type(DOUBLE), 0, Content(real=float(value)))
        case Decimal():
            return _decimal_value(value)
        case str():
            return _bytes_value(STRING, value.encode(errors="surrogatepass"))
        case bytes():
            return _bytes_value(BINARY, value)
        case datetime():
            return _time_value(value)
        case date():
            return Value(Type(DATE), 0, Content((value - EPOCH.date()).days))
    raise Error("invalid", f"a value cannot be of {type(value)}")


def _condition(column: str, test: str, operand: Any) -> Condition:
    if test == "is_null" and isinstance(operand, bool):
        test, operand = "eq" if operand else "ne", None
    if test not in TESTS:
        raise Error("invalid", f"expected {', '.join(TESTS)}, or is_null with True or False, not {test!r}")
    if test == "any_of" and (isinstance(operand, str | bytes) or not isinstance(operand, Iterable)):
        raise Error("invalid", "any_of takes a list")
    values = [to_value(value) for value in (operand if test == "any_of" else [operand])]
    array = (Value * len(values))(*values)
    return Condition(c_text(column, "a column's name"), TESTS.index(test), array, len(values))


def to_filter(where: Where | None) -> Filter:
    if not isinstance(where, Mapping | None):
        raise Error("invalid", "where must be a dict from columns to values or tests")
    conditions = []
    for column, wanted in (where or {}).items():
        tests = wanted if isinstance(wanted, Mapping) else {"eq": wanted}
        try:
            if not tests:
                raise Error("invalid", "it has no test")
            conditions += [_condition(column, test, operand) for test, operand in tests.items()]
        except Error as error:
            raise Error(error.code, f"the condition on column '{column}': {error}") from None
    return Filter((Condition * len(conditions))(*conditions), len(conditions))


def to_point(version: int | None, time: datetime | date | str | None, tag: str | None) -> Point:
    if sum(given is not None for given in (version, time, tag)) > 1:
        raise Error("invalid", "give only one of version, time and tag")
    if version is not None:
        return Point(AT_VERSION, version=whole_number(version, "a version"))
    if tag is not None:
        return Point(AT_TAG, tag=c_text(tag, "a tag"))
    if time is not None:
        timestamp = Value()
        call(library.lamina_value_cast, byref(to_value(time)), Type(TIMESTAMP), byref(timestamp))
        return Point(AT_TIME, time=timestamp.content.integer)
    return Point()
