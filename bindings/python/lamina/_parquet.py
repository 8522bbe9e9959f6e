"""Parquet files as the pieces of a write, and a scan as a Parquet file."""

import functools
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date
from typing import IO, Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lamina import _json
from lamina._conventions import as_meant
from lamina._data import Piece
from lamina._errors import Error

BATCH_ROWS, BATCH_BYTES = 65536, 16 << 20
GROUP_ROWS, GROUP_BYTES = 131072, 64 << 20
READ_BUFFER_BYTES = 256 << 10
NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
OTHER_TABLES = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
DAY = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")
TEXT_READ_AS = {
    "int": pa.int64(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "boolean": pa.bool_(),
}
ZONED = re.compile(r"[T ].*[Z+-]")


@dataclass
class Reading:
    """The options of a load that bear on reading. Types are by the names of columns in lower case."""

    present_types: Mapping[str, str] = field(default_factory=dict)
    stated_types: Mapping[str, str] = field(default_factory=dict)
    rename: Mapping[str, str] = field(default_factory=dict)
    timezone: str | None = None
    constant: Collection[str] = ()  # The columns that the option `partition` gives a value.


@dataclass
class _File:
    path: str
    label: str
    partition: dict[str, str | None]


@contextmanager
def _blaming(label: str) -> Iterator[None]:
    try:
        yield
    except Error as error:
        raise Error(error.code, f"{label}: {error}") from None
    except FileNotFoundError:
        raise Error("not_found", f"cannot read {label}: No such file or directory") from None
    except MemoryError:
        raise Error("limit", f"{label}: out of memory") from None
    except (pa.ArrowException, OSError, ValueError) as error:
        if getattr(error, "errno", None):
            raise Error("io", f"cannot read {label}: {error}") from None
        raise Error("invalid", f"{label} is damaged, or is not Parquet: {str(error).strip()}") from None


def _partition_of(folder: str) -> dict[str, str | None]:
    name, equals, text = folder.partition("=")
    return {unquote(name): None if text == NULL_PARTITION else unquote(text)} if equals else {}


def _files_under(path: str, partition: dict[str, str | None]) -> Iterator[_File]:
    """Names that start with _ or a dot are not data, as Spark's _SUCCESS is not."""
    with _blaming(path):
        entries = sorted(os.listdir(path))
    for marker, system in OTHER_TABLES.items():
        if marker in entries:
            raise Error("invalid", f"{path} is a table of {system}, whose files also hold deleted rows")
    for entry in entries:
        inner = os.path.join(path, entry)
        if entry.startswith(".") or (entry.startswith("_") and "=" not in entry):
            continue
        if os.path.isdir(inner):
            yield from _files_under(inner, partition | _partition_of(entry))
        else:
            yield _File(inner, inner, partition)


def _partition_around(folder: str, reading: Reading) -> dict[str, str | None]:
    """Of the partition folders that a path ends in. They may be anybody's, so a table gains no column."""
    parent, entry = os.path.split(os.path.abspath(folder))
    partition = _partition_of(entry)
    if not partition:
        return {}
    name = next(iter(partition)).lower()
    is_wanted = not reading.present_types or name in reading.present_types
    return _partition_around(parent, reading) | (
        partition if is_wanted and name not in reading.constant else {}
    )


def _find_files(paths: Iterable[str], label: str | None, reading: Reading) -> list[_File]:
    files = []
    for path in paths:
        if os.path.isdir(path):
            found = list(_files_under(path, _partition_around(path, reading)))
        else:
            found = [_File(path, label or path, _partition_around(os.path.dirname(path), reading))]
        if not found:
            raise Error("invalid", f"the folder {path} has no Parquet files")
        files += found
    if not files:
        raise Error("invalid", "there are no files to load")
    return files


def _is_day(text: str) -> bool:
    try:
        return bool(DAY.fullmatch(text) and date.fromisoformat(text))
    except ValueError:
        return False


def _partition_type(name: str, files: Sequence[_File], reading: Reading) -> pa.DataType:
    """A new column is of integers or dates only if every folder's text would read back the same."""
    if known := reading.stated_types.get(name.lower()) or reading.present_types.get(name.lower()):
        if known == "timestamp" and reading.timezone:
            return pa.timestamp("us", "UTC")
        return TEXT_READ_AS.get(known, pa.string())
    texts = {text for file in files if (text := file.partition.get(name)) is not None}
    if texts and all(INTEGER.fullmatch(text) for text in texts):
        return pa.int64()
    return pa.date32() if texts and all(map(_is_day, texts)) else pa.string()


def _plain_type(arrow: pa.DataType) -> pa.DataType:
    if pa.types.is_dictionary(arrow):
        return _plain_type(arrow.value_type)
    if isinstance(arrow, pa.BaseExtensionType):
        return _plain_type(arrow.storage_type)
    if pa.types.is_timestamp(arrow):
        return pa.timestamp(arrow.unit, "UTC")
    if pa.types.is_string_view(arrow):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(arrow) else arrow


def _plain_field(stored: pa.Field) -> pa.Field:
    if _json.is_json(stored):
        return _json.field(stored.name, stored.nullable)
    return pa.field(stored.name, _plain_type(stored.type), stored.nullable)


def _converted(column: pa.Array, target: pa.Field, reading: Reading) -> pa.Array:
    try:
        if reading.timezone and pa.types.is_timestamp(column.type) and column.type.tz is None:
            column = pc.assume_timezone(column, reading.timezone)
        return column.cast(target.type)
    except pa.ArrowException as error:
        raise Error("invalid", f"column '{target.name}': {error}") from None


def _constant(name: str, text: str | None, arrow: pa.DataType, reading: Reading) -> pa.Scalar:
    column = pa.array([text], pa.string())
    if pa.types.is_timestamp(arrow) and not ZONED.search(text or ""):
        column = _converted(column, pa.field(name, pa.timestamp(arrow.unit)), reading)
    return _converted(column, pa.field(name, arrow), reading)[0]


def _stored_batches(file: pq.ParquetFile) -> Iterator[pa.RecordBatch]:
    """A reader for each group of rows, since one for the file keeps memory until its end."""
    with file:
        for index in range(file.num_row_groups):
            group = file.metadata.row_group(index)
            rows = max(1, min(BATCH_ROWS, BATCH_BYTES * group.num_rows // max(group.total_byte_size, 1)))
            yield from file.iter_batches(rows, row_groups=[index])


def _open(file: _File, partition_types: Mapping[str, pa.DataType], reading: Reading) -> pa.RecordBatchReader:
    with _blaming(file.label):
        opened = pq.ParquetFile(
            pa.OSFile(file.path),
            buffer_size=READ_BUFFER_BYTES,
            pre_buffer=False,
            coerce_int96_timestamp_unit="us",  # In nanoseconds, Spark's years after 2262 would wrap around.
            page_checksum_verification=True,
        )
        for column in opened.schema:
            if column.converted_type == "INTERVAL":  # pyarrow gives its bytes.
                raise Error("invalid", f"column '{column.path}': no column can hold an interval")
        stored = as_meant(
            pa.RecordBatchReader.from_batches(opened.schema_arrow, _stored_batches(opened)), is_in_order=True
        )
        have = {name.lower() for name in stored.schema.names}
        fields = list(map(_plain_field, stored.schema))
        constants = {name: text for name, text in file.partition.items() if name.lower() not in have}
        fields += [pa.field(name, partition_types[name]) for name in constants]
        have |= {name.lower() for name in constants}
        renamed = {old.lower(): new for old, new in reading.rename.items() if new.lower() not in have}
        schema = pa.schema([each.with_name(renamed.get(each.name.lower(), each.name)) for each in fields])

    def batches() -> Iterator[pa.RecordBatch]:
        with _blaming(file.label):
            values = [
                _constant(name, text, partition_types[name], reading) for name, text in constants.items()
            ]
            for batch in stored:
                columns = batch.columns + [pa.repeat(value, batch.num_rows) for value in values]
                converted = [_converted(*pair, reading) for pair in zip(columns, schema, strict=True)]
                yield pa.record_batch(converted, schema=schema)

    return pa.RecordBatchReader.from_batches(schema, batches())


def _has_no_column(arrow: pa.DataType) -> bool:
    return bool(pa.types.is_nested(arrow) or pa.types.is_time(arrow) or pa.types.is_duration(arrow))


def pieces(paths: Iterable[str], reading: Reading, label: str | None = None) -> tuple[list[Piece], list[str]]:
    """One piece for each file, after one with the columns of all; and the columns that folders give."""
    files = _find_files(paths, label, reading)
    partition_by = list(dict.fromkeys(name for file in files for name in file.partition))
    types = {name: _partition_type(name, files, reading) for name in partition_by}
    found = [Piece(functools.partial(_open, file, types, reading), file.label) for file in files]
    if len(found) == 1:
        return found, partition_by
    schema = found[0].open().schema
    json_names: set[str] = set()
    for piece in found[1:]:
        spelled = {name.lower(): name for name in schema.names if name.isascii()}  # As a table matches them.
        other = pa.schema([f.with_name(spelled.get(f.name.lower(), f.name)) for f in piece.open().schema])
        json_names |= {each.name for each in other if _json.is_json(each)}
        everywhere = set(schema.names) & set(other.names)
        try:
            schema = pa.unify_schemas([schema, other], promote_options="permissive")
        except pa.ArrowException as error:
            raise Error("invalid", f"{piece.label} does not fit the files before it: {error}") from None
        schema = pa.schema(
            [each.with_nullable(each.nullable or each.name not in everywhere) for each in schema]
        )
    # Where a column was all NULL in the first file, pyarrow keeps that field's metadata.
    schema = pa.schema([_json.field(f.name, f.nullable) if f.name in json_names else f for f in schema])
    # The write is to refuse these types in the piece of their own file, which it then names.
    schema = pa.schema([pa.field(f.name, pa.null()) if _has_no_column(f.type) else f for f in schema])
    whole = Piece(lambda: pa.RecordBatchReader.from_batches(schema, []), f"{files[0].label} and other files")
    return [whole, *found], partition_by


def write(
    schema: pa.Schema, batches: Iterable[pa.RecordBatch], file: IO[Any], json_names: Iterable[str]
) -> int:
    """Returns the number of rows. After a failure the file has no footer, so no reader takes it for whole."""
    if not schema.names:
        raise Error("invalid", "a Parquet file needs a column")
    marked = {name.lower() for name in json_names}
    schema = pa.schema([f.with_type(pa.json_()) if f.name.lower() in marked else f for f in schema])
    sink = pa.PythonFile(file, "w")
    writer = pq.ParquetWriter(sink, schema, write_page_checksum=True)
    group: list[pa.RecordBatch] = []
    total = rows = size = 0
    try:
        for batch in batches:
            group.append(batch.cast(schema) if marked else batch)
            total, rows, size = total + batch.num_rows, rows + batch.num_rows, size + batch.nbytes
            if rows >= GROUP_ROWS or size >= GROUP_BYTES:
                writer.write_table(pa.Table.from_batches(group, schema))
                group, rows, size = [], 0, 0
        if group:
            writer.write_table(pa.Table.from_batches(group, schema))
    except BaseException:
        writer.is_open = False
        sink.close()
        raise
    writer.close()
    return total
