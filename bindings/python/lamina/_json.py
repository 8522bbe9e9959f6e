"""Lists, structs and maps as the text of a `json` column."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lamina._errors import Error

EXTENSION_NAME, JSON = b"ARROW:extension:name", "arrow.json"
TEXT = pa.large_string()
NESTED_VALUES = (Mapping, list, tuple)


def field(name: str, nullable: bool = True) -> pa.Field:
    """Arrow's extension for JSON as metadata, so that the arrays stay plain text."""
    return pa.field(name, TEXT, nullable, {EXTENSION_NAME: JSON, b"ARROW:extension:metadata": b""})


def is_json(given: pa.Field) -> bool:
    if isinstance(given.type, pa.BaseExtensionType):
        return bool(given.type.extension_name == JSON)
    return (given.metadata or {}).get(EXTENSION_NAME) == JSON.encode()


def _is_list(arrow: pa.DataType) -> bool:
    kinds = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType
    return isinstance(arrow, kinds)


def _is_nested(arrow: pa.DataType) -> bool:
    return _is_list(arrow) or pa.types.is_struct(arrow) or pa.types.is_map(arrow)


def _joined(*parts: pa.Array | str) -> pa.Array:
    """NULL where any part is."""
    texts = [pa.scalar(part, TEXT) if isinstance(part, str) else part for part in (*parts, "")]
    return pc.binary_join_element_wise(*texts)


def _quoted(texts: pa.Array) -> pa.Array:
    if not pc.any(pc.match_substring_regex(texts, r'[\x00-\x1f"\\]')).as_py():
        return _joined('"', texts, '"')
    escaped = [None if text is None else json.dumps(text, ensure_ascii=False) for text in texts.to_pylist()]
    return pa.array(escaped, TEXT)


def _reals(array: pa.Array) -> pa.Array:
    """JSON has no number for NaN or an infinity."""
    array = array.cast(pa.float32()) if pa.types.is_float16(array.type) else array
    texts = pc.replace_substring_regex(array.cast(TEXT), r"^-?[0-9]+$", r"\0.0")
    texts = pc.replace_substring_regex(texts, "^-?nan$", '"NaN"')
    return pc.replace_substring_regex(texts, "^(-?)inf$", r'"\1Infinity"')


def _enclosed(array: pa.Array, sizes: pa.Array, items: pa.Array, brackets: str) -> pa.Array:
    ends = pc.cumulative_sum(sizes.fill_null(0).cast(pa.int64()))
    offsets = pa.concat_arrays([pa.array([0], pa.int64()), ends])
    lists = pa.LargeListArray.from_arrays(offsets, items, mask=array.is_null())
    return _joined(brackets[0], pc.binary_join(lists, pa.scalar(",", TEXT)), brackets[1])


def _of_maps(array: pa.Array) -> pa.Array:
    pairs = array.view(pa.list_(pa.struct([array.type.key_field, array.type.item_field])))
    keys, values = map(_members, pairs.flatten().flatten())
    names = pc.if_else(pc.starts_with(keys, '"'), keys, _quoted(keys))
    return _enclosed(array, pairs.value_lengths(), _joined(names, ":", values), "{}")


def _of_structs(array: pa.Array) -> pa.Array:
    parts: list[pa.Array | str] = [pc.if_else(array.is_valid(), pa.scalar("{", TEXT), None)]
    for member, values in zip(array.type, array.flatten(), strict=True):
        parts += [
            "," * (len(parts) > 1) + json.dumps(member.name, ensure_ascii=False) + ":",
            _members(values),
        ]
    return _joined(*parts, "}")


def _texts(array: pa.Array) -> pa.Array:
    arrow, types = array.type, pa.types
    if isinstance(arrow, pa.BaseExtensionType):
        if arrow.extension_name == JSON:
            return array.storage.cast(TEXT)
        if arrow.extension_name == "arrow.uuid":
            return _quoted(pa.array([each and str(each) for each in array.to_pylist()], TEXT))
    elif types.is_dictionary(arrow):
        return _texts(array.dictionary).take(array.indices)
    elif types.is_map(arrow):
        return _of_maps(array)
    elif _is_list(arrow):
        return _enclosed(array, pc.list_value_length(array), _members(array.flatten()), "[]")
    elif types.is_struct(arrow):
        return _of_structs(array)
    elif types.is_floating(arrow):
        return _reals(array)
    elif (
        types.is_null(arrow) or types.is_boolean(arrow) or types.is_integer(arrow) or types.is_decimal(arrow)
    ):
        return array.cast(TEXT)
    elif types.is_timestamp(arrow):
        texts = array.cast(pa.timestamp(arrow.unit)).cast(TEXT)
        return _joined('"', pc.replace_substring(texts, " ", "T"), 'Z"' if arrow.tz else '"')
    elif types.is_date(arrow) or types.is_time(arrow) or "string" in str(arrow):
        return _quoted(array.cast(TEXT))
    elif "binary" in str(arrow):
        return _quoted(pa.array([None if each is None else each.hex() for each in array.to_pylist()], TEXT))
    raise TypeError(f"json cannot hold the Arrow type {arrow}; convert it or leave it out")


def _members(array: pa.Array) -> pa.Array:
    return _texts(array).fill_null("null")


def _column(name: str, array: pa.Array) -> pa.Array:
    try:
        return _texts(array)
    except (pa.ArrowException, TypeError, UnicodeError) as error:
        raise Error("invalid", f"column '{name}': {error}") from None


def flattened(reader: pa.RecordBatchReader) -> pa.RecordBatchReader:
    """Gives each nested column as JSON."""
    nested = {place for place, arrow in enumerate(reader.schema.types) if _is_nested(arrow)}
    if not nested:
        return reader
    schema = pa.schema(
        [field(f.name, f.nullable) if at in nested else f for at, f in enumerate(reader.schema)]
    )

    def batches() -> Iterator[pa.RecordBatch]:
        for batch in reader:
            columns = enumerate(zip(batch.schema.names, batch.columns, strict=True))
            arrays = [_column(name, array) if at in nested else array for at, (name, array) in columns]
            yield pa.record_batch(arrays, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _of_value(value: Any) -> str:
    if isinstance(value, Mapping):
        if not all(isinstance(key, str) for key in value):
            raise TypeError("the keys of a dict must be strings")
        return "{" + ",".join(f"{_of_value(key)}:{_of_value(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(_of_value, value)) + "]"
    if value is None or isinstance(value, str | int) or (type(value) is float and value - value == 0):
        return json.dumps(value, ensure_ascii=False)
    return str(_members(pa.array([value]))[0].as_py())


def of_value(value: Any) -> str:
    try:
        return _of_value(value)
    except (pa.ArrowException, TypeError, ValueError, RecursionError) as error:
        raise Error("invalid", f"a parameter cannot be written as JSON: {error}") from None


def of_values(values: list[Any]) -> pa.Array:
    """One at a time, as pyarrow would give every dict the keys of all. A string is JSON text already."""
    return pa.array(
        [each if each is None or isinstance(each, str) else _of_value(each) for each in values], TEXT
    )
