"""Writing Arrow data into a staged segment."""

from collections.abc import Iterator
from ctypes import addressof, byref, c_void_p, create_string_buffer
from typing import Protocol

import pyarrow as pa

from lamina._conventions import as_meant
from lamina._errors import Error
from lamina._native import RECEIPT_SIZE, ArrowStream, Handle, c_text, call, find_table, library


class ArrowData(Protocol):
    """Tables, batches and readers of pyarrow, data frames of pandas and Polars, DuckDB's results, scans."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def open_data(data: ArrowData) -> pa.RecordBatchReader:
    if not hasattr(data, "__arrow_c_stream__"):
        raise Error("invalid", f"{type(data).__name__} is not Arrow data; convert it with pyarrow.table()")
    if isinstance(data, pa.Table):
        data = data.to_reader()
    reader = data if isinstance(data, pa.RecordBatchReader) else pa.RecordBatchReader.from_stream(data)
    return as_meant(reader)


def _write(write: Handle, reader: pa.RecordBatchReader) -> None:
    raised: list[BaseException] = []

    # Passing through Python lets Ctrl-C in between batches, and keeps what the source raises.
    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for batch in reader:
                # The engine would read its buffers as the schema's types.
                if batch.schema.types != reader.schema.types or batch.schema.names != reader.schema.names:
                    raise Error(
                        "invalid", "a batch does not have the columns and types of its reader's schema"
                    )
                yield batch
        except BaseException as error:
            raised.append(error)
            raise

    stream = ArrowStream()
    pa.RecordBatchReader.from_batches(reader.schema, batches())._export_to_c(addressof(stream))
    try:
        call(library.lamina_write_arrow, write, byref(stream))
    except Error:
        if raised:
            raise raised[0] from None
        raise
    finally:
        stream.release(addressof(stream))


def stage(db: Handle, table: str, reader: pa.RecordBatchReader, job: str | None) -> str:
    for name in reader.schema.names:
        c_text(name, "a column's name")
    names = c_text(table, "a table's name"), None if job is None else c_text(job, "a job")
    receipt = create_string_buffer(RECEIPT_SIZE)
    with Handle(library.lamina_stage_open, library.lamina_stage_close, db, *names) as staged:
        txn = c_void_p(library.lamina_stage_txn(staged))
        table_id = find_table(txn, table)
        with Handle(library.lamina_write_open, library.lamina_write_close, txn, table_id, None) as write:
            _write(write, reader)
            call(library.lamina_write_finish, write)
        call(library.lamina_stage_finish, staged, receipt)
    return receipt.value.decode()
