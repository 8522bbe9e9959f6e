"""What other libraries mean by their Arrow data, where that is not what the arrays hold."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from lamina import _json
from lamina._errors import Error

MADE_UP_NAME = re.compile(r"__index_level_\d+__")
RESET_FIRST = "call reset_index() before the data frame is converted"
WRAPPING_TYPES = (pa.BaseExtensionType, pa.DictionaryType, pa.RunEndEncodedType)
BYTES_TESTS = [
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_binary_view,
    pa.types.is_fixed_size_binary,
]


def _check_extension(field: pa.Field) -> None:
    """The numbers under an extension type are a code for its values, as a pandas Period's ordinal is."""
    name, storage = (field.metadata or {}).get(_json.EXTENSION_NAME, b"").decode(), field.type
    while pa.types.is_dictionary(storage) or pa.types.is_run_end_encoded(storage):
        storage = storage.value_type
    if isinstance(storage, pa.BaseExtensionType):
        name, storage = storage.extension_name, storage.storage_type
    if name and (name == "arrow.opaque" or not any(test(storage) for test in BYTES_TESTS)):
        advice = "with .dt.to_timestamp() or .astype(str)" if name == "pandas.period" else "or leave it out"
        raise Error(
            "invalid", f"column '{field.name}': no column can hold the Arrow type {name}; convert it {advice}"
        )


def _refuse_index(name: str, cause: str) -> Error:
    return Error("invalid", f"the index '{name}' of pandas {cause}")


def _repeating(batch: pa.RecordBatch, name: str, index: pa.Array) -> None:
    """An index that has a column's name is left out if it only repeats it, as after set_index(drop=False)."""
    column = batch.column(name)
    if column.type != index.type and pa.types.is_integer(column.type) and pa.types.is_integer(index.type):
        column = column.cast(index.type)
    if not column.equals(index):
        raise _refuse_index(name, "differs from the column of that name; rename it with rename_axis(NAME)")


def _with_range(reader: pa.RecordBatchReader, name: str, index: range) -> pa.RecordBatchReader:
    field, is_column = pa.field(name, pa.int64()), name in reader.schema.names

    def batches() -> Iterator[pa.RecordBatch]:
        rows = 0
        for batch in reader:
            rows += batch.num_rows
            if rows > len(index):
                break
            values = pa.array(index[rows - batch.num_rows : rows], field.type)
            if is_column:
                _repeating(batch, name, values)
            yield batch if is_column else batch.append_column(field, values)
        if rows != len(index):
            raise _refuse_index(name, f"no longer matches the rows; {RESET_FIRST}")

    return pa.RecordBatchReader.from_batches(
        reader.schema if is_column else reader.schema.append(field), batches()
    )


def _without_spare_indexes(reader: pa.RecordBatchReader, pandas: dict[str, Any]) -> pa.RecordBatchReader:
    """An index is stored under a made-up name if it has none, or if a column has its own."""
    schema = reader.schema
    spare = {
        each["field_name"]: each["name"]
        for each in pandas["columns"]
        if each["field_name"] in pandas["index_columns"]
        and each["field_name"] in schema.names
        and MADE_UP_NAME.fullmatch(each["field_name"])
    }
    if not spare:
        return reader
    for stored, name in spare.items():
        # A data frame has an index of integers without a name as soon as it is filtered or sorted.
        arrow = schema.field(stored).type
        if name is None and not pa.types.is_integer(arrow) and not pa.types.is_null(arrow):
            raise Error(
                "invalid",
                f"the data frame's index of {arrow} has no name; keep it with rename_axis(NAME), "
                "or leave it out with reset_index(drop=True)",
            )
        if name is not None and name not in schema.names:
            raise _refuse_index(name, f"has lost its name; {RESET_FIRST}")
    kept = [place for place, name in enumerate(schema.names) if name not in spare]

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in reader:
            for stored, name in spare.items():
                if name is not None:
                    _repeating(batch, name, batch.column(stored))
            yield batch.select(kept)

    return pa.RecordBatchReader.from_batches(pa.schema([schema.field(place) for place in kept]), batches())


def as_meant(reader: pa.RecordBatchReader, is_in_order: bool = False) -> pa.RecordBatchReader:
    """Gives a named index of pandas as a column, leaves out row numbers, and refuses coded values.

    Nested columns become JSON.

    pandas describes an index of evenly spaced integers in the metadata, and writes no column for it. That
    only holds for rows in the order that pandas gave them, which an Arrow table may have lost unnoticed.
    """
    schema = reader.schema
    for field in schema:
        if field.metadata or isinstance(field.type, WRAPPING_TYPES):
            _check_extension(field)
    pandas = schema.pandas_metadata
    return _json.flattened(_with_indexes(reader, pandas, is_in_order) if pandas else reader)


def _with_indexes(
    reader: pa.RecordBatchReader, pandas: dict[str, Any], is_in_order: bool
) -> pa.RecordBatchReader:
    schema = reader.schema
    for index in pandas["index_columns"]:
        if isinstance(index, dict) and index["name"] is not None:
            name = str(index["name"])
            if not is_in_order and name not in schema.names:
                raise _refuse_index(
                    name, f"is not in the Arrow data; write the data frame itself, or {RESET_FIRST}"
                )
            return _with_range(reader, name, range(index["start"], index["stop"], index["step"]))
    return _without_spare_indexes(reader, pandas)
