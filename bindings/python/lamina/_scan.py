"""Reading one version of a table."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc

from lamina._errors import Error
from lamina._host import Hosts
from lamina._native import Stream
from lamina._values import Where, conditions, names, scalar

Order = str | Sequence[str | tuple[str, Literal["asc", "desc"]]]


def scan_options(
    call: Callable[..., Any],
    table: str,
    at: Mapping[str, Any],
    columns: Iterable[str] | None,
    where: Where | None,
) -> dict[str, Any]:
    """The options of the host's call `scan`."""
    options = {**at, "columns": None if columns is None else names(columns)}
    if where is not None:
        with Stream() as whole:
            call("scan", table, at, rows=whole)
            options["where"] = conditions(where, whole.schema)
    return options


def read_in_order(
    call: Callable[..., Any],
    table: str,
    options: Mapping[str, Any],
    order_by: Order | None,
    after: Mapping[str, Any] | None,
    limit: int | None,
) -> pa.Table:
    if isinstance(after, Mapping):
        after = {name: scalar(value) for name, value in after.items()}
    order = {"order_by": order_by, "after": after, "limit": limit}
    with Stream() as stream:
        ids = pa.array(call("ordered_scan", table, {**options, **order}, rows=stream).split(), pa.string())
        rows = stream.read()
    last = rows.num_columns - 1
    places = pc.index_in(ids.cast(pa.int64()), value_set=rows.column(last).combine_chunks())
    return rows.take(places.drop_null()).remove_column(last)


class Scan:
    """Some columns and rows of one version of a table, which can be read many times and from any thread.

    No policy can drop the version until the scan, and every reader made from it, is closed or collected.
    """

    def __init__(self, hosts: Hosts, table: str, options: Mapping[str, Any]) -> None:
        pin = Stream()  # It is never read, and is there for its transaction.
        self.version: int = hosts.call("scan", table, options, rows=pin)
        self.schema: pa.Schema = pin.schema
        self._table = table
        self._options = {**options, "version": self.version, "time": None, "tag": None}
        self._held: tuple[Hosts, Stream] | None = (hosts, pin)

    def _call(self, name: str, options: Mapping[str, Any], rows: Stream | None = None) -> Any:
        held = self._held
        if held is None:
            raise Error("closed", "the scan is closed")
        return held[0].call(name, self._table, {**self._options, **options}, rows=rows)

    def _stream(self, **options: Any) -> Stream:
        stream = Stream()
        self._call("scan", options, stream)
        return stream

    def reader(self, split: int = 0, splits: int = 1) -> pa.RecordBatchReader:
        """Streams the rows, or one of `splits` shares of them. The shares are the same in every process."""
        return self._stream(split=split, splits=splits).reader()

    def read(self) -> pa.Table:
        return self._stream().read()

    def count(self) -> int:
        return int(self._call("count", {}))

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.reader().__arrow_c_stream__(requested_schema)

    def close(self) -> None:
        self._held = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
