"""The calls that a database and a transaction share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Generic, Literal, TypeVar, get_args

import pyarrow as pa

from lamina._data import Data, Piece, Pieces, pieces_of
from lamina._errors import Error
from lamina._host import Host, Progress
from lamina._native import Stream
from lamina._paths import Path, is_parquet, local_path
from lamina._scan import Order, read_in_order, scan_options
from lamina._values import Point, Time, Where, names, point, sql_arguments, to_point

Mode = Literal["append", "overwrite", "overwrite_partitions", "upsert", "sync"]
Outcome = TypeVar("Outcome")


def _lowered(types: Mapping[str, str]) -> dict[str, str]:
    return {name.lower(): each.lower() for name, each in types.items()}


class Session(Generic[Outcome]):
    """A write gives a `Commit` on a database, and `Counts` in a transaction."""

    def _reading(self) -> AbstractContextManager[Host]:
        raise NotImplementedError

    def _writing(self, creates: bool = False) -> AbstractContextManager[Host]:
        raise NotImplementedError

    def _outcome(self, commit: Mapping[str, Any] | None, host: Host) -> Outcome:
        raise NotImplementedError

    def _spill_directory(self) -> str | None:
        """Where data waits for another attempt, if there can be one."""
        return None

    def _ask(self, name: str, *arguments: Any, rows: Stream | None = None) -> Any:
        with self._reading() as host:
            return host.call(name, *arguments, rows=rows)

    def _change(self, name: str, *arguments: Any) -> Outcome:
        with self._writing() as host:
            return self._outcome(host.call(name, *arguments), host)

    def _change_rows(self, host: Host, name: str, *arguments: Any, pieces: Pieces | None = None) -> Outcome:
        with Stream() as returned:
            outcome = host.call(name, *arguments, pieces=pieces, rows=returned)
            return self._outcome(outcome and outcome | {"returned": returned.read_if_filled()}, host)

    # ---- Reading

    def version(self) -> int:
        return int(self._ask("version"))

    def tables(self) -> list[str]:
        return list(self._ask("tables"))

    def read(
        self,
        table: str,
        *,
        version: int | None = None,
        time: Time | None = None,
        tag: str | None = None,
        columns: Iterable[str] | None = None,
        where: Where | None = None,
        order_by: Order | None = None,
        after: Mapping[str, Any] | None = None,
        limit: int | None = None,
    ) -> pa.Table:
        """Reads rows into memory. `where` is as in {"a": 1, "b": {"gt": 2}}."""
        with self._reading() as host, Stream() as rows:
            options = scan_options(host.call, table, point(version, time, tag), columns, where)
            if (order_by, after, limit) != (None, None, None):
                return read_in_order(host.call, table, options, order_by, after, limit)
            host.call("scan", table, options, rows=rows)
            return rows.read()

    @staticmethod
    def _start_sql(host: Host, text: str, parameters: Sequence[Any], rows: Stream) -> pa.Table | None:
        """Fills `rows` for a query. Any other statement, such as DESCRIBE, gives its few rows at once."""
        report = host.call("sql", text, sql_arguments(host.call, text, parameters), rows=rows)
        return report and pa.table(
            {name: [dict(row).get(name) for row in report["rows"]] for name in report["columns"]}
        )

    def sql(self, text: str, *parameters: Any) -> pa.Table:
        """The rows of one statement, with the query's types. It has one parameter for each `?`."""
        with self._reading() as host, host.interruptible(), Stream() as rows:
            report = self._start_sql(host, text, parameters, rows)
            return rows.read() if report is None else report

    @staticmethod
    def _feed(
        host: Host, call: str, table: str, start: Point | None, end: Point | None, where: Where | None
    ) -> Stream:
        tests = scan_options(host.call, table, to_point(end) or {}, None, where).get("where")
        rows = Stream()
        host.call(call, table, {"from": to_point(start), "to": to_point(end), "where": tests}, rows=rows)
        return rows

    def changes(
        self, table: str, start: Point | None = None, end: Point | None = None, *, where: Where | None = None
    ) -> pa.Table:
        """What happened after `start` up to `end`, with the columns of SQL's `table_changes`.

        With `where`, only the changes whose row passes before or after.
        """
        with self._reading() as host:
            return self._feed(host, "changes", table, start, end, where).read()

    def diff(
        self, table: str, start: Point | None = None, end: Point | None = None, *, where: Where | None = None
    ) -> pa.Table:
        """As `changes`, but only the net difference between the two versions.

        In a transaction and without `end`, it includes the transaction's own writes.
        """
        with self._reading() as host:
            return self._feed(host, "diff", table, start, end, where).read()

    # ---- Writing

    def execute(self, text: str, *parameters: Any) -> Outcome:
        """Runs statements, with one parameter for each `?`, or a dict for `:name`."""
        with self._writing(creates=True) as host, host.interruptible():
            return self._change_rows(host, "execute", text, sql_arguments(host.call, text, parameters))

    def create_table(
        self,
        table: str,
        schema: pa.Schema,
        *,
        key: Iterable[str] = (),
        partition_by: Iterable[str] = (),
        exist_ok: bool = False,
    ) -> None:
        """Also creates a missing database."""
        options = {"key": names(key), "partition_by": names(partition_by), "must_be_new": True}
        with self._writing(creates=True) as host, ExitStack() as stack:
            if exist_ok and self._column_types(host, table):
                return
            try:
                empty = pa.RecordBatchReader.from_batches(schema, [])
                host.call("write", table, options, pieces=pieces_of(empty, stack, self._spill_directory()))
            except Error as error:
                if not (exist_ok and error.code == "exists"):
                    raise

    def write(
        self,
        table: str,
        data: Data,
        mode: Mode = "append",
        key: Iterable[str] | None = None,
        evolve: bool = False,
        *,
        exact: bool = True,
        partition_by: Iterable[str] = (),
        returning: Iterable[str] | None = None,
        message: str | None = None,
        job: str | None = None,
        time: Time | None = None,
    ) -> Outcome:
        """Writes Arrow data or a list of dicts. A missing table is created, with `key` and `partition_by`."""
        if mode not in get_args(Mode):
            raise Error("invalid", f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
        options: dict[str, Any] = {"mode": mode, "key": None if key is None else names(key), "evolve": evolve}
        options |= {"partition_by": names(partition_by), "message": message, "job": job, "time": time}
        options |= {
            "allow_empty": True,
            "exact": exact,
            "returning": None if returning is None else names(returning),
        }
        with ExitStack() as stack:
            pieces = pieces_of(data, stack, self._spill_directory())
            host = stack.enter_context(self._writing(creates=True))
            if isinstance(data, list | tuple) and not data:
                # No rows name no columns, so they are taken to have the table's.
                with Stream() as present:
                    host.call("scan", table, rows=present)
                    pieces = Pieces([Piece(present.schema.empty_table().to_reader)])
            return self._change_rows(host, "write", table, options, pieces=pieces)

    def load(
        self, table: str, files: Path | Sequence[Path], *, progress: Progress | None = None, **options: Any
    ) -> Outcome:
        """Loads files, or folders of Parquet, as one commit. The options are those of Lua's `load`."""
        if hasattr(files, "read"):
            raise Error("invalid", "load takes paths, not an open file")
        paths = [local_path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
        for path in paths:
            if not os.path.exists(path):
                raise Error("not_found", f"cannot read {path}: No such file or directory")
        with self._writing(creates=True) as host:
            if all(is_parquet(path, options.get("format")) for path in paths):
                return self._outcome(self._load_parquet(host, table, paths, options, progress), host)
            with host.interruptible():
                return self._outcome(host.call("load", table, paths, options, progress=progress), host)

    def _load_parquet(
        self, host: Host, table: str, paths: list[str], options: dict[str, Any], progress: Progress | None
    ) -> Any:
        from lamina import _parquet  # It takes long to import.

        host.call("check_load", options)
        partition = options.get("partition")
        reading = _parquet.Reading(
            present_types=self._column_types(host, table),
            stated_types=_lowered(options.get("types") or {}),
            rename=options.get("rename") or {},
            timezone=options.get("timezone"),
            constant=[name.lower() for name in partition] if isinstance(partition, Mapping) else [],
        )
        pieces, partition_by = _parquet.pieces(paths, reading)
        return host.call(
            "write", table, options | {"partition_by": partition_by}, pieces=Pieces(pieces), progress=progress
        )

    @staticmethod
    def _column_types(host: Host, table: str) -> dict[str, str]:
        """Empty if there is no such table."""
        try:
            return _lowered({column["name"]: column["type"] for column in host.call("t:schema", table)})
        except Error as error:
            if error.code == "not_found":
                return {}
            raise
