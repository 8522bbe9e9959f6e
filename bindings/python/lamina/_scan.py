"""Reading one version of a table."""

from collections.abc import Iterable
from ctypes import addressof, byref, c_char_p, c_uint64, pointer
from typing import Self

import pyarrow as pa

from lamina._arguments import AT_VERSION, Where, names, to_filter, whole_number
from lamina._errors import Error
from lamina._native import (
    ArrowOptions,
    ArrowStream,
    Handle,
    Point,
    begin_read,
    c_text,
    call,
    library,
    open_table,
)

MAX_SPLITS = 2**32 - 1


class Scan:
    """Some columns and rows of one version of a table, which can be read many times and from any thread.

    No policy can drop the version until the scan, and every reader made from it, is closed or collected.
    """

    def __init__(
        self, db: Handle, table: str, point: Point, columns: Iterable[str] | None, where: Where | None
    ) -> None:
        self._table = table
        self._filter = to_filter(where)
        self._columns = None if columns is None else [c_text(name, "a column") for name in names(columns)]
        pin = begin_read(db, point)
        self._handles: tuple[Handle, Handle] | None = (db, pin)
        self.version: int = library.lamina_txn_version(pin)
        try:
            with self.reader() as reader:
                self.schema: pa.Schema = reader.schema
        except BaseException:
            pin.__exit__()
            raise

    def _begin(self) -> Handle:
        """Each reader has a transaction of its own, as one serves only one thread at a time."""
        handles = self._handles
        if handles is None:
            raise Error("closed", "the scan is closed")
        return begin_read(handles[0], Point(AT_VERSION, self.version))

    def reader(self, split: int = 0, splits: int = 1) -> pa.RecordBatchReader:
        """Streams the rows, or one of `splits` shares of them. The shares are the same in every process."""
        options = ArrowOptions(filter=pointer(self._filter), closes_txn=True)
        options.split_count = whole_number(splits, "splits", 1, MAX_SPLITS)
        options.split = whole_number(split, "split", 0, splits - 1)
        if self._columns is not None:
            options.columns = (c_char_p * len(self._columns))(*self._columns)
            options.column_count = len(self._columns)
        stream = ArrowStream()
        with self._begin() as txn, open_table(txn, self._table) as table:
            call(library.lamina_scan_arrow, table, byref(options), byref(stream))
            txn.give_away()
        return pa.RecordBatchReader._import_from_c(addressof(stream))

    def read(self) -> pa.Table:
        with self.reader() as reader:
            return reader.read_all()

    def count(self) -> int:
        count = c_uint64()
        with self._begin() as txn, open_table(txn, self._table) as table:
            call(library.lamina_count, table, byref(self._filter), byref(count))
        return count.value

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.reader().__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        self._handles = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
