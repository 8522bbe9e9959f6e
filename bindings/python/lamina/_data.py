"""The data of a write, as pieces that can be read again when the write has lost a race."""

import itertools
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Protocol

import pyarrow as pa

from lamina import _json
from lamina._conventions import as_meant
from lamina._errors import Error

ROWS_BETWEEN_SIGNALS = 65536
KEPT_IN_MEMORY_BYTES = 16 << 20
NARROW_PRECISION, MAX_PRECISION = 18, 38


class ArrowData(Protocol):
    """Tables, batches and readers of pyarrow, data frames of pandas and Polars, DuckDB's results, scans."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


Data = ArrowData | Sequence[Mapping[str, Any]]


@dataclass
class Piece:
    open: Callable[[], pa.RecordBatchReader]
    label: str | None = None


class Pieces:
    """The first piece has every column. `failure` is what reading one of them has raised."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self.failure: BaseException | None = None

    def _watched(self, reader: pa.RecordBatchReader) -> Iterator[pa.RecordBatch]:
        """Passing through Python lets Ctrl-C in between batches."""
        try:
            schema = reader.schema
            for batch in reader:
                # The engine would read its buffers as the schema's types.
                if batch.schema != schema and (batch.schema.types, batch.schema.names) != (
                    schema.types,
                    schema.names,
                ):
                    raise Error(
                        "invalid", "a batch does not have the columns and types of its reader's schema"
                    )
                for first in range(0, batch.num_rows, ROWS_BETWEEN_SIGNALS):
                    yield batch.slice(first, ROWS_BETWEEN_SIGNALS)
        except GeneratorExit:
            raise
        except BaseException as error:
            self.failure = error
            raise

    def open(self, index: int) -> tuple[pa.RecordBatchReader, str | None, bool]:
        """Gives the piece, its label, and whether it is the last."""
        piece = self._pieces[index]
        reader = piece.open()
        if any("\0" in name for name in reader.schema.names):
            raise Error("invalid", "a column's name cannot contain a NUL character")
        watched = pa.RecordBatchReader.from_batches(reader.schema, self._watched(reader))
        return watched, piece.label, index == len(self._pieces) - 1


class _Recording:
    """A reader that keeps what it has given, in memory and then in a file without a name."""

    def __init__(self, reader: pa.RecordBatchReader, directory: str, stack: ExitStack) -> None:
        self._reader = reader
        file = tempfile.SpooledTemporaryFile(KEPT_IN_MEMORY_BYTES, dir=directory)  # noqa: SIM115
        self._file = stack.enter_context(file)
        self._writer: pa.ipc.RecordBatchStreamWriter | None = None

    def _record(self, writer: pa.ipc.RecordBatchStreamWriter) -> Iterator[pa.RecordBatch]:
        for batch in self._reader:
            writer.write_batch(batch)
            yield batch

    def open(self) -> pa.RecordBatchReader:
        if self._writer is None:
            self._writer = pa.ipc.new_stream(self._file, self._reader.schema)
            return pa.RecordBatchReader.from_batches(self._reader.schema, self._record(self._writer))
        for _ in self._record(self._writer):
            pass
        self._file.seek(0)
        return pa.ipc.open_stream(self._file)


def _reader(data: ArrowData) -> pa.RecordBatchReader:
    if isinstance(data, pa.Table):
        return as_meant(data.to_reader())
    if isinstance(data, pa.RecordBatchReader):
        return as_meant(data)
    try:
        return as_meant(
            pa.RecordBatchReader.from_stream(data), is_in_order=type(data).__name__ == "DataFrame"
        )
    except (pa.ArrowInvalid, pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise Error("invalid", f"{type(data).__name__} cannot be read as an Arrow table: {error}") from None


def _check_times(values: list[Any]) -> None:
    """pyarrow would cut times off at the day or the microsecond, and take a number for a count of either."""
    given = [value for value in values if value is not None]
    if len({isinstance(value, datetime) for value in given if isinstance(value, date)}) > 1:
        raise TypeError("it has both dates and times")
    for value in given:
        if not isinstance(value, date):
            raise TypeError(f"it has {value!r} among dates or times")
        if getattr(value, "nanosecond", 0) > 0:  # Of pandas.
            raise TypeError(f"{value!r} is not a time in whole microseconds")


def _column(name: str, values: list[Any]) -> tuple[pa.Field, pa.Array]:
    kinds = set(map(type, values))
    try:
        if any(issubclass(kind, _json.NESTED_VALUES) for kind in kinds):
            return _json.field(name), _json.of_values(values)
        if any(issubclass(kind, date) for kind in kinds):
            values = [None if value != value else value for value in values]  # NaT of pandas.
            _check_times(values)
        if {int, Decimal} <= kinds:
            values = [Decimal(value) if type(value) is int else value for value in values]
        array = pa.array(values)
        if pa.types.is_nested(array.type):  # Arrays of NumPy, say.
            return _json.field(name), _json.of_values(values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise Error("invalid", f"column '{name}': {error}") from None
    if pa.types.is_decimal128(array.type):
        # The digits of these rows say nothing about those of later ones.
        precision = NARROW_PRECISION if array.type.precision <= NARROW_PRECISION else MAX_PRECISION
        array = array.cast(pa.decimal128(precision, array.type.scale))
    return pa.field(name, array.type), array


def _of_dicts(rows: Sequence[Mapping[str, Any]]) -> list[Piece]:
    """A key that a row lacks is left out, as in Lua, and is not NULL. So each run of like rows is a piece."""
    if not all(isinstance(row, Mapping) for row in rows):
        raise Error("invalid", "a list of rows must hold dicts")
    names = list(dict.fromkeys(name for row in rows for name in row))
    if not all(isinstance(name, str) for name in names):
        raise Error("invalid", "the keys of a row must be strings")
    columns = [_column(name, [row.get(name) for row in rows]) for name in names]
    table = pa.table([array for _, array in columns], schema=pa.schema([field for field, _ in columns]))
    if all(len(row) == len(names) for row in rows):
        return [Piece(table.to_reader)]
    pieces, first = [Piece(table.slice(0, 0).to_reader)], 0
    for keys, run in itertools.groupby(rows, frozenset):
        count = sum(1 for _ in run)
        pieces.append(Piece(table.select(list(keys)).slice(first, count).to_reader, f"from row {first} on"))
        first += count
    return pieces


def pieces_of(data: Data, stack: ExitStack, spill_directory: str | None) -> Pieces:
    """Without a directory, data that is not in memory can be read only once."""
    if isinstance(data, Sequence):
        return Pieces(_of_dicts(data))
    if not hasattr(data, "__arrow_c_stream__"):
        raise Error("invalid", f"{type(data).__name__} is not Arrow data or a list of dicts")
    if type(data).__name__ == "DataFrame":  # Of pandas or Polars, and so in memory already.
        return Pieces([Piece(_reader(data).read_all().to_reader)])
    if isinstance(data, pa.Table | pa.RecordBatch) or spill_directory is None:
        return Pieces([Piece(lambda: _reader(data))])
    return Pieces([Piece(_Recording(_reader(data), spill_directory, stack).open)])
