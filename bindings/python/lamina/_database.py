"""Databases and their transactions."""

import functools
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, Self, cast

import pyarrow as pa

from lamina._commit import Commit, Erasure, to_commit, to_history
from lamina._data import Data, pieces_of
from lamina._errors import Error
from lamina._host import Host, Hosts, Progress
from lamina._native import Stream
from lamina._notifier import Notifier
from lamina._paths import Path, is_parquet, local_path, replacing
from lamina._scan import Scan, scan_options
from lamina._session import Session
from lamina._transaction import Transaction
from lamina._values import Point, Time, Where, conditions, names, point, to_point

if TYPE_CHECKING:
    import polars

    from lamina._dataset import Dataset

SECONDS_BETWEEN_SIGNALS = 0.2


def _reported(batches: Iterable[pa.RecordBatch], progress: Progress) -> Iterator[pa.RecordBatch]:
    report = {"rows": 0, "bytes": 0, "total_bytes": 0, "inferring": False, "done": False}
    for batch in batches:
        yield batch
        report["rows"] += batch.num_rows
        progress(dict(report))
    progress(report | {"done": True})


class Database(Session[Commit]):
    """A database's directory, which the first write creates. Threads may share it.

    The options are those of Lua's `lamina.open`, such as `busy_timeout`, `sync` and `policy_path`.
    """

    def __init__(self, path: Path, **options: Any) -> None:
        self.path = local_path(path)
        if isinstance(options.get("policy_path"), os.PathLike):
            options["policy_path"] = os.fspath(options["policy_path"])
        self._options = options
        attached = {name: value for name, value in options.items() if name not in ("create", "if_held")}
        self._hosts: Hosts | None = Hosts(self.path, attached | {"attach": True})
        if options.get("create") is True and not os.path.exists(self.path):
            Host(self.path, options).close()

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the path and the options go to a worker process, which opens the database for itself."""
        return functools.partial(type(self), **self._options), (self.path,)

    def _open_hosts(self) -> Hosts:
        hosts = self._hosts
        if hosts is None:
            raise Error("closed", "the database is closed")
        return hosts

    def _reading(self) -> AbstractContextManager[Host]:
        return self._open_hosts().borrow()

    def _writing(self, creates: bool = False) -> AbstractContextManager[Host]:
        """A program that only reads or stages, as Spark's executors do, never comes to hold the database."""
        hosts = self._open_hosts()
        if creates and hosts.are_attached:
            self._hosts = hosts = Hosts(self.path, self._options)
        return hosts.borrow()

    def _outcome(self, commit: Mapping[str, Any] | None, host: Host) -> Commit:
        return to_commit(commit or host.call("no_commit"))

    def _spill_directory(self) -> str:
        return self.path

    def close(self) -> None:
        """Scans, readers and calls that are under way go on."""
        hosts, self._hosts = self._hosts, None
        if hosts is not None:
            hosts.close_idle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def transaction(
        self,
        *,
        isolation: Literal["snapshot", "serializable"] = "snapshot",
        message: str | None = None,
        job: str | None = None,
        time: Time | None = None,
    ) -> Iterator[Transaction]:
        """Commits at the end of the `with` block, or rolls back if that raises."""
        with self._writing(creates=True) as host:
            host.call("begin", {"isolation": isolation, "message": message, "job": job, "time": time})
            transaction = Transaction(host)
            try:
                yield transaction
                transaction._finish()
            finally:
                transaction.rollback()

    # ---- Reading

    def scan(
        self,
        table: str,
        *,
        version: int | None = None,
        time: Time | None = None,
        tag: str | None = None,
        columns: Iterable[str] | None = None,
        where: Where | None = None,
    ) -> Scan:
        """Pins a version of a table, by default the latest. `where` is as in {"a": 1, "b": {"gt": 2}}."""
        hosts = self._open_hosts()
        return Scan(hosts, table, scan_options(hosts.call, table, point(version, time, tag), columns, where))

    def stream(self, text: str, *parameters: Any) -> pa.RecordBatchReader:
        """As `sql`, for a result that may be larger than memory."""

        def schema_and_batches() -> Iterator[Any]:
            with self._reading() as host, Stream() as rows:
                with host.interruptible():
                    report = self._start_sql(host, text, parameters, rows)
                yield rows.schema if report is None else report.schema
                batches = rows.batches() if report is None else iter(report.to_batches())
                while True:
                    with host.interruptible():
                        batch = next(batches, None)
                    if batch is None:
                        return
                    yield batch

        # The generator keeps its host until it has ended or is collected.
        started = schema_and_batches()
        return pa.RecordBatchReader.from_batches(next(started), started)

    def dataset(
        self, table: str, *, version: int | None = None, time: Time | None = None, tag: str | None = None
    ) -> "Dataset":
        """Pins a version for DuckDB, whose columns and filters then reach the engine."""
        from lamina._dataset import Dataset  # pyarrow's datasets take long to import.

        return Dataset(self.scan(table, version=version, time=time, tag=tag))

    def scan_polars(
        self, table: str, *, version: int | None = None, time: Time | None = None, tag: str | None = None
    ) -> "polars.LazyFrame":
        """The same for Polars."""
        from lamina._polars import scan_polars

        return scan_polars(self.scan(table, version=version, time=time, tag=tag))

    def export(
        self,
        table: str,
        file: Path,
        *,
        format: Literal["csv", "tsv", "jsonl", "parquet"] | None = None,
        version: int | None = None,
        time: Time | None = None,
        tag: str | None = None,
        columns: Iterable[str] | None = None,
        where: Where | None = None,
        spreadsheet: bool = False,
        progress: Progress | None = None,
    ) -> int:
        """Returns the number of rows. An existing file is only replaced once the export is complete."""
        path, at = local_path(file), point(version, time, tag)
        with self._reading() as host:
            options = scan_options(host.call, table, at, columns, where)
            if spreadsheet or not is_parquet(path, format):
                chosen = {"columns": options["columns"], "where": options.get("where"), "format": format}
                chosen["spreadsheet"] = spreadsheet
                with host.interruptible():
                    return int(host.call("export", table, at, path, chosen, progress=progress))
            from lamina import _parquet

            with Stream() as rows, replacing(path) as output:
                version = host.call("scan", table, options, rows=rows)
                stored = host.call("columns", table, {"version": version})
                json_names = [column["name"] for column in stored if column["type"] == "json"]
                batches = rows.batches() if progress is None else _reported(rows.batches(), progress)
                return _parquet.write(rows.schema, batches, output, json_names)

    def stats(self) -> dict[str, Any]:
        return dict(self._ask("stats"))

    def check(self) -> list[str]:
        """The problems of the stored data; none if it is sound."""
        return list(self._ask("check"))

    # ---- History

    def history(
        self,
        table: str | None = None,
        start: Point | None = None,
        end: Point | None = None,
        *,
        limit: int | None = None,
        newest_first: bool = False,
    ) -> pa.Table:
        """The retained commits to a table, or to all, oldest first. Both ends are included."""
        options = {"from": to_point(start), "to": to_point(end), "limit": limit, "newest_first": newest_first}
        entries = self._ask("history", options) if table is None else self._ask("t:history", table, options)
        return to_history(entries, of_table=table is not None)

    def stream_changes(
        self, table: str, start: Point | None = None, end: Point | None = None, *, where: Where | None = None
    ) -> pa.RecordBatchReader:
        """As `changes`, for a feed that may be larger than memory."""
        with self._reading() as host:
            return self._feed(host, "changes", table, start, end, where).reader()

    def row_history(self, table: str, *key: Any) -> pa.Table:
        """The retained changes to one key, oldest first, as `changes` gives them and with `_message`."""
        columns = self._ask("t:definition", table).get("key") or []
        if len(columns) == len(key) and None not in key:
            tests = scan_options(self._ask, table, {}, None, dict(zip(columns, key, strict=True)))["where"]
            key = tuple(tests[column]["eq"] for column in columns)
        rows = Stream()
        self._ask("row_history", table, list(key), rows=rows)
        return rows.read()

    def wait(self, version: int, seconds: float = math.inf) -> int | None:
        """The latest version once it is above `version`, or None after that time."""
        deadline = monotonic() + seconds
        while True:
            left = max(deadline - monotonic(), 0)
            latest: int | None = self._ask("wait", version, min(left, SECONDS_BETWEEN_SIGNALS))
            if latest is not None or left == 0:
                return latest

    def notifier(self) -> Notifier:
        """For `select`, asyncio and other event loops."""
        return Notifier(self._open_hosts().open_another())

    def tags(self) -> dict[str, int]:
        return dict(self._ask("tags"))

    def tag(self, name: str, version: Point | None = None, *, time: Time | None = None) -> int:
        """Returns the tagged version, by default the latest."""
        with self._writing() as host:
            return int(host.call("tag", name, (to_point(version) or {}) | point(None, time, None)))

    def untag(self, name: str) -> None:
        with self._writing() as host:
            host.call("untag", name)

    def restore(
        self,
        table: str,
        version: Point | None = None,
        *,
        time: Time | None = None,
        tag: str | None = None,
        message: str | None = None,
        job: str | None = None,
    ) -> Commit:
        """Brings back a version's rows and columns; without one, a dropped table as it last was."""
        at = (to_point(version) or {}) | point(None, time, tag)
        return self._change("restore_table", table, at or None, {"message": message, "job": job})

    def revert(self, table: str | int | None = None, version: Point | None = None, **options: Any) -> Commit:
        """Undoes the row changes of one commit. The options are those of Lua's `revert`.

        `revert(7)` and `revert(None, "tag")` undo it in all its tables.
        """
        if isinstance(table, str):
            return self._change("t:revert", table, to_point(version), options)
        return self._change("revert", to_point(version if table is None else table), options)

    def erase(
        self,
        table: str,
        where: Where,
        *,
        dry_run: bool = False,
        message: str | None = None,
        job: str | None = None,
    ) -> Erasure:
        """Removes every version of each row that matches in any stored version, from the disk too."""
        with self._writing() as host:
            with Stream() as stored:
                host.call("stored_columns", table, rows=stored)
                tests = conditions(where, stored.schema)
            options = {"where": tests, "dry_run": dry_run, "message": message, "job": job}
            return cast(Erasure, to_commit(host.call("erase", table, options)))

    def find_job(self, job: str) -> Commit | None:
        """The commit that did a job, if there is one."""
        commit = self._ask("find_job", job)
        return commit and to_commit(commit)

    # ---- Upkeep

    def clean(self, table: str | None = None, **options: Any) -> dict[str, Any]:
        """Applies the tables' policies now. The options and the result are those of Lua's `clean`."""
        with self._writing() as host:
            result = host.call("clean", options | {"table": table})
        return {name: value if value != [] else {} for name, value in result.items()}

    def compact(self, table: str | None = None) -> None:
        with self._writing() as host:
            host.call("compact", {"table": table})

    def backup(self, path: Path) -> None:
        """Copies the database, as of one commit, to a directory that is missing or empty."""
        self._ask("backup", local_path(path))

    # ---- Staging

    def stage(self, table: str, data: Data, *, job: str | None = None, exact: bool = True) -> str:
        """Writes a segment that nobody sees until its receipt is published."""
        with self._reading() as host, ExitStack() as stack:
            return str(
                host.call("stage", table, {"job": job, "exact": exact}, pieces=pieces_of(data, stack, None))
            )

    def publish(
        self,
        table: str,
        receipts: Iterable[str],
        *,
        mode: Literal["append", "overwrite", "overwrite_partitions"] = "append",
        message: str | None = None,
        job: str | None = None,
    ) -> Commit:
        """Makes one commit of staged segments. If it fails, they stay staged."""
        options: dict[str, Any] = {"mode": mode, "message": message, "job": job}
        if mode == "overwrite_partitions":
            if not (columns := self._partition_columns(table)):
                raise Error("invalid", f"table '{table}' has no partitions")
            options |= {"mode": "overwrite", "partition": columns}
        return self._change("t:publish", table, names(receipts), options)

    def discard(self, receipt: str) -> bool:
        """Removes a staged segment. False if it is gone already."""
        return bool(self._ask("discard", receipt))

    def discard_job(self, table: str, job: str) -> None:
        """Removes every segment that was staged under a job's name, finished or not."""
        self._ask("discard_job", table, job)

    def _has_table(self, table: str) -> bool:
        try:
            return bool(self._ask("t:name", table))
        except Error as error:
            if error.code == "not_found":
                return False
            raise

    def _partition_columns(self, table: str) -> list[str]:
        return list(self._ask("t:definition", table)["partition_by"])
