"""What other libraries mean by their Arrow data, where that is not what the arrays hold."""

import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from lamina._errors import Error

UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
EXTENSION_NAME = b"ARROW:extension:name"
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
    name, storage = (field.metadata or {}).get(EXTENSION_NAME, b"").decode(), field.type
    while pa.types.is_dictionary(storage) or pa.types.is_run_end_encoded(storage):
        storage = storage.value_type
    if isinstance(storage, pa.BaseExtensionType):
        name, storage = storage.extension_name, storage.storage_type
    if name and (name == "arrow.opaque" or not any(test(storage) for test in BYTES_TESTS)):
        advice = "with .dt.to_timestamp() or .astype(str)" if name == "pandas.period" else "or leave it out"
        raise Error(
            "invalid", f"column '{field.name}': no column can hold the Arrow type {name}; convert it {advice}"
        )


def _numbers_rows(field: pa.Field, pandas: dict[str, Any]) -> bool:
    """A data frame has an index of integers without a name as soon as it is filtered or sorted."""
    if field.name not in pandas.get("index_columns", []) or not UNNAMED_INDEX.fullmatch(field.name):
        return False
    # An index also gets such a name if a column has its own, as after set_index(drop=False).
    repeats = any(each["field_name"] == field.name and each["name"] is not None for each in pandas["columns"])
    if repeats or pa.types.is_integer(field.type) or pa.types.is_null(field.type):
        return True
    raise Error(
        "invalid",
        f"the data frame's index of {field.type} has no name; keep it with rename_axis(NAME), "
        "or leave it out with reset_index(drop=True)",
    )


def _named_range(schema: pa.Schema, pandas: dict[str, Any]) -> tuple[str, range] | None:
    """pandas describes an index of evenly spaced integers in the metadata, and writes no column for it."""
    for index in pandas.get("index_columns", []):
        if isinstance(index, dict) and index["name"] is not None and str(index["name"]) not in schema.names:
            return str(index["name"]), range(index["start"], index["stop"], index["step"])
    return None


def _with_range(reader: pa.RecordBatchReader, name: str, index: range) -> pa.RecordBatchReader:
    field = pa.field(name, pa.int64())

    def batches() -> Iterator[pa.RecordBatch]:
        rows = 0
        for batch in reader:
            rows += batch.num_rows
            if rows > len(index):
                break
            yield batch.append_column(field, pa.array(index[rows - batch.num_rows : rows], field.type))
        if rows != len(index):
            raise Error(
                "invalid",
                f"the index '{name}' of pandas no longer matches the rows; call reset_index() "
                "before the data frame is converted",
            )

    return pa.RecordBatchReader.from_batches(reader.schema.append(field), batches())


def as_meant(reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Gives a named index of pandas as a column, leaves out row numbers, and refuses coded values."""
    schema = reader.schema
    pandas = schema.pandas_metadata or {}
    for field in schema:
        if field.metadata or isinstance(field.type, WRAPPING_TYPES):
            _check_extension(field)
    if not pandas:
        return reader
    if named := _named_range(schema, pandas):
        return _with_range(reader, *named)
    kept = [place for place, field in enumerate(schema) if not _numbers_rows(field, pandas)]
    if len(kept) == len(schema):
        return reader
    fields = pa.schema([schema.field(place) for place in kept])
    return pa.RecordBatchReader.from_batches(fields, (batch.select(kept) for batch in reader))
