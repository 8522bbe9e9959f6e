"""The statement that creates a table for an Arrow schema."""

from collections.abc import Sequence

import pyarrow as pa

from lamina._arguments import MAX_PRECISION
from lamina._errors import Error

# Each row gives a column's type, and the tests of the Arrow types that get it.
TYPES = [
    ("boolean", [pa.types.is_boolean]),
    ("bigint", [pa.types.is_int64, pa.types.is_uint32, pa.types.is_uint64]),
    ("int", [pa.types.is_integer]),
    ("double", [pa.types.is_float64]),
    ("float", [pa.types.is_floating]),
    ("string", [pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view, pa.types.is_null]),
    ("binary", [pa.types.is_binary, pa.types.is_large_binary, pa.types.is_binary_view]),
    ("binary", [pa.types.is_fixed_size_binary]),
    ("date", [pa.types.is_date]),
    ("timestamp", [pa.types.is_timestamp]),
]


def _column_type(name: str, arrow: pa.DataType) -> str:
    if pa.types.is_dictionary(arrow) or pa.types.is_run_end_encoded(arrow):
        return _column_type(name, arrow.value_type)
    if isinstance(arrow, pa.BaseExtensionType):
        return _column_type(name, arrow.storage_type)
    if pa.types.is_decimal(arrow):
        scale = max(arrow.scale, 0)
        precision = max(arrow.precision - arrow.scale, 0) + scale
        if precision <= MAX_PRECISION:
            return f"decimal({precision},{scale})"
        advice = f"cast it to a decimal of at most {MAX_PRECISION} digits"
    else:
        advice = "convert it or leave it out"
    for column_type, tests in TYPES:
        if any(test(arrow) for test in tests):
            return column_type
    raise Error("invalid", f"column '{name}': no column can hold the Arrow type {arrow}; {advice}")


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _column(field: pa.Field) -> str:
    return (
        f"{_quoted(field.name)} {_column_type(field.name, field.type)}{'' if field.nullable else ' NOT NULL'}"
    )


def create_statement(table: str, schema: pa.Schema, key: Sequence[str], partition_by: Sequence[str]) -> str:
    if not schema.names:
        raise Error("invalid", "the Arrow data has no named columns")
    for name in partition_by:
        if schema.get_field_index(name) < 0:
            raise Error("invalid", f"there is no column '{name}' to partition by")
    columns = [_column(field) for field in schema if field.name not in partition_by]
    if key:
        columns.append(f"PRIMARY KEY ({', '.join(map(_quoted, key))})")
    statement = f"CREATE TABLE {_quoted(table)} ({', '.join(columns)})"
    if partition_by:
        statement += f" PARTITIONED BY ({', '.join(_column(schema.field(name)) for name in partition_by)})"
    return statement
