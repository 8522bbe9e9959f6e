"""Conditions of other libraries that the engine can test with exactly their meaning."""

import struct
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import pyarrow as pa

from lamina._errors import Error
from lamina._values import conditions

MIRRORED = {"eq": "eq", "ne": "ne", "lt": "gt", "le": "ge", "gt": "lt", "ge": "le"}


@dataclass
class Condition:
    column: str
    test: str
    operand: Any


def _is_float(value: float) -> bool:
    try:
        return bool(struct.unpack("f", struct.pack("f", value))[0] == value)
    except OverflowError:
        return False


def _suits(value: Any, column: pa.DataType) -> bool:
    """Libraries differ in how they compare unlike types, and in what a comparison with NULL gives."""
    kind = type(value)
    if pa.types.is_floating(column):
        is_real = kind is float or (kind is int and abs(value) <= 2**24)
        return is_real and (pa.types.is_float64(column) or _is_float(value))
    if pa.types.is_decimal(column):
        return kind in (Decimal, int)
    if pa.types.is_timestamp(column):
        return isinstance(value, datetime) and value.tzinfo is not None
    kinds = {pa.bool_(): bool, pa.string(): str, pa.binary(): bytes, pa.date32(): date}
    return kind is kinds.get(column, int)


class Pushdown:
    """Gathers the `where` of a scan."""

    def __init__(self, schema: pa.Schema) -> None:
        self._schema = schema
        self.where: dict[str, dict[str, Any]] = {}

    def take(self, condition: Condition | None) -> bool:
        """False if the caller has to test the condition itself."""
        if condition is None or condition.column not in self._schema.names:
            return False
        column, test, operand = condition.column, condition.test, condition.operand
        values = [] if test == "is_null" else operand if test == "any_of" else [operand]
        if not all(_suits(value, self._schema.field(column).type) for value in values):
            return False
        try:
            checked = conditions({column: {test: operand}}, self._schema)[column][test]
        except (Error, OverflowError):
            return False
        return bool(self.where.setdefault(column, {}).setdefault(test, checked) is checked)
