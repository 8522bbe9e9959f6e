"""The child process through which Lua and the command line read and write Parquet.

bindings/host/converter.c describes what passes on its socket. The first note is a request. For a load, each
piece is then a note and its batches; for an export, the batches come from the parent. The last note is empty,
or has the code and message of an error.
"""

import json
import signal
import struct
import sys
from collections.abc import Iterable, Iterator, Mapping
from ctypes import addressof
from typing import Any

import pyarrow as pa

from lamina import _json, _parquet
from lamina._errors import Error
from lamina._native import ArrowSchema

NONE = -1
NUMBER = struct.Struct("q")
EXPORTED_TYPES = [
    *map(pa.type_for_alias, ["bool", "int32", "int64", "float32", "float64", "string", "binary", "date32"]),
    pa.timestamp("us", "UTC"),
]


def _format(arrow: pa.DataType) -> str:
    with ArrowSchema() as schema:
        arrow._export_to_c(addressof(schema))
        return str(schema.format.decode())


def _exported_type(format: str) -> pa.DataType:
    if format.startswith("d:"):
        return pa.decimal128(*map(int, format[2:].split(",")))
    return next(arrow for arrow in EXPORTED_TYPES if _format(arrow) == format)


class _Parent:
    def __init__(self) -> None:
        self._input = sys.stdin.buffer
        self._output = open(sys.stdin.fileno(), "wb", closefd=False)  # noqa: SIM115

    def _read(self, size: int) -> bytes:
        content = self._input.read(size)
        if len(content) < size:
            sys.exit(1)
        return content

    def _number(self) -> int:
        return int(NUMBER.unpack(self._read(NUMBER.size))[0])

    def _buffer(self) -> pa.Buffer | None:
        size = self._number()
        return None if size == NONE else pa.py_buffer(self._read(size))

    def receive(self) -> Any:
        return json.loads(self._read(self._number()).decode(errors="surrogateescape"))

    def receive_batches(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        while (rows := self._number()) != NONE:
            arrays = []
            for field in schema:
                nulls, offset, count = self._number(), self._number(), self._number()
                buffers = [self._buffer() for _ in range(count)]
                arrays.append(pa.Array.from_buffers(field.type, rows, buffers, nulls, offset))
            yield pa.record_batch(arrays, schema=schema)

    def _send_buffer(self, buffer: pa.Buffer | bytes | None) -> None:
        self._output.write(NUMBER.pack(NONE if buffer is None else len(buffer)))
        self._output.write(buffer or b"")

    def send(self, note: Mapping[str, Any]) -> None:
        self._send_buffer(json.dumps(note, ensure_ascii=False).encode(errors="surrogateescape"))
        self._output.flush()

    def send_batches(self, batches: Iterable[pa.RecordBatch]) -> None:
        try:
            for batch in batches:
                self._output.write(NUMBER.pack(batch.num_rows))
                for array in batch.columns:
                    buffers = array.buffers()
                    self._output.write(struct.pack("3q", array.null_count, array.offset, len(buffers)))
                    for buffer in buffers:
                        self._send_buffer(buffer)
        finally:
            self._output.write(NUMBER.pack(NONE))  # After a failure, the next note tells of it.


def _types(listed: Iterable[Mapping[str, str]], key: str) -> dict[str, str]:
    return {each[key].lower(): each["type"] for each in listed}


def _load(parent: _Parent, request: Mapping[str, Any]) -> None:
    reading = _parquet.Reading(
        present_types=_types(request["columns"], "name"),
        stated_types=_types(request.get("types", []), "column"),
        rename={each["from"]: each["to"] for each in request.get("rename", [])},
        timezone=request.get("timezone"),
        constant=[each["column"].lower() for each in request.get("partition", []) if "value" in each],
    )
    pieces, partition_by = _parquet.pieces(request["paths"], reading, request.get("label"))
    for piece in pieces:
        reader = piece.open()
        fields = [
            {"name": f.name, "format": _format(f.type), "nullable": f.nullable, "json": _json.is_json(f)}
            for f in reader.schema
        ]
        parent.send({"label": piece.label, "fields": fields, "partition_by": partition_by})
        parent.send_batches(reader)


def _export(parent: _Parent, request: Mapping[str, Any]) -> None:
    fields = request["fields"]
    schema = pa.schema([pa.field(f["name"], _exported_type(f["format"]), f["nullable"]) for f in fields])
    try:
        _parquet.write(
            schema,
            parent.receive_batches(schema),
            sys.stdout.buffer,
            [f["name"] for f in fields if f["json"]],
        )
        sys.stdout.buffer.flush()
    except OSError as error:
        raise Error("io", f"cannot write the Parquet file: {error.strerror or error}") from None


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # The parent reports Ctrl-C.
    parent = _Parent()
    try:
        parent.send({})
        request = parent.receive()
        try:
            (_load if "paths" in request else _export)(parent, request)
            parent.send({})
        except Error as error:
            parent.send({"code": error.code, "message": error.message})
    except ConnectionError:
        pass  # The parent has given up.
