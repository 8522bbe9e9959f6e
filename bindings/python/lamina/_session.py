"""The calls that a database and a transaction share."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from typing import Any, Generic, Literal, TypeVar, get_args

import pyarrow as pa

from lamina._data import Data, Piece, Pieces, pieces_of
from lamina._errors import Error
from lamina._host import Host
from lamina._native import Stream
from lamina._paths import Path, is_parquet, local_path
from lamina._scan import scan_options
from lamina._values import Time, Where, names, point, sql_arguments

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
    ) -> pa.Table:
        """Reads rows into memory. `where` is as in {"a": 1, "b": {"gt": 2}}."""
        with self._reading() as host, Stream() as rows:
            options = scan_options(host.call, table, point(version, time, tag), columns, where)
            host.call("scan", table, options, rows=rows)
            return rows.read()

    @staticmethod
    def _start_sql(host: Host, text: str, parameters: Sequence[Any], rows: Stream) -> pa.Table | None:
        """Fills `rows` for a query. Any other statement, such as DESCRIBE, gives its few rows at once."""
        report = host.call("sql", text, sql_arguments(parameters), rows=rows)
        return report and pa.table(
            {name: [dict(row).get(name) for row in report["rows"]] for name in report["columns"]}
        )

    def sql(self, text: str, *parameters: Any) -> pa.Table:
        """The rows of one statement, with the query's types. It has one parameter for each `?`."""
        with self._reading() as host, host.interruptible(), Stream() as rows:
            report = self._start_sql(host, text, parameters, rows)
            return rows.read() if report is None else report

    # ---- Writing

    def execute(self, text: str, *parameters: Any) -> Outcome:
        """Runs statements, with one parameter for each `?`, or a dict for `:name`."""
        with self._writing(creates=True) as host, host.interruptible():
            return self._outcome(host.call("execute", text, sql_arguments(parameters)), host)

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
        message: str | None = None,
        job: str | None = None,
    ) -> Outcome:
        """Writes Arrow data or a list of dicts. A missing table is created, with `key` and `partition_by`."""
        if mode not in get_args(Mode):
            raise Error("invalid", f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
        options: dict[str, Any] = {"mode": mode, "key": None if key is None else names(key), "evolve": evolve}
        options |= {"partition_by": names(partition_by), "message": message, "job": job}
        options |= {"allow_empty": True, "exact": exact}
        with ExitStack() as stack:
            pieces = pieces_of(data, stack, self._spill_directory())
            host = stack.enter_context(self._writing(creates=True))
            if isinstance(data, list | tuple) and not data:
                # No rows name no columns, so they are taken to have the table's.
                with Stream() as present:
                    host.call("scan", table, rows=present)
                    pieces = Pieces([Piece(present.schema.empty_table().to_reader)])
            return self._outcome(host.call("write", table, options, pieces=pieces), host)

    def load(self, table: str, files: Path | Sequence[Path], **options: Any) -> Outcome:
        """Loads files, or folders of Parquet, as one commit. The options are those of Lua's `load`."""
        paths = [local_path(each) for each in ([files] if isinstance(files, str | os.PathLike) else files)]
        for path in paths:
            if not os.path.exists(path):
                raise Error("not_found", f"cannot read {path}: No such file or directory")
        with self._writing(creates=True) as host:
            if all(is_parquet(path, options.get("format")) for path in paths):
                return self._outcome(self._load_parquet(host, table, paths, options), host)
            with host.interruptible():
                return self._outcome(host.call("load", table, paths, options), host)

    def _load_parquet(self, host: Host, table: str, paths: list[str], options: dict[str, Any]) -> Any:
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
        return host.call("write", table, options | {"partition_by": partition_by}, pieces=Pieces(pieces))

    @staticmethod
    def _column_types(host: Host, table: str) -> dict[str, str]:
        """Empty if there is no such table."""
        try:
            return _lowered({column["name"]: column["type"] for column in host.call("t:schema", table)})
        except Error as error:
            if error.code == "not_found":
                return {}
            raise
