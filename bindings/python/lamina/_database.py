"""A database that another process may hold."""

import os
from collections.abc import Iterable
from contextlib import suppress
from ctypes import POINTER, byref, c_bool, c_size_t
from datetime import date, datetime
from typing import Literal, Self, get_args

import pyarrow as pa

from lamina._arguments import Where, names, to_point
from lamina._commit import Commit, commit_from_info, partition_option, publish, run_command
from lamina._definition import create_statement
from lamina._errors import Error
from lamina._native import (
    CommitInfo,
    Handle,
    TableEntry,
    TagEntry,
    begin_read,
    c_text,
    call,
    library,
    open_table,
)
from lamina._paths import local_path
from lamina._scan import Scan
from lamina._stage import ArrowData, open_data, stage

Mode = Literal["append", "overwrite", "overwrite_partitions"]


class Database:
    """A database's directory. This never holds the database, and threads may share it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = local_path(path)
        c_text(self.path, "a path")
        self._handle: Handle | None = None
        self._closed = False

    def __reduce__(self) -> tuple[type[Self], tuple[str]]:
        """Only the path goes to a worker process, which attaches for itself."""
        return type(self), (self.path,)

    def _check_open(self) -> None:
        if self._closed:
            raise Error("closed", "the database is closed")

    def _attached(self) -> Handle:
        """Attaches at the first use, as a write may have to create the database first."""
        self._check_open()
        handle = self._handle or Handle(
            library.lamina_attach, library.lamina_close, os.fsencode(self.path), None
        )
        self._handle = handle
        return handle

    def close(self) -> None:
        """Scans, readers and calls that are under way go on."""
        self._closed = True
        self._handle = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # ---- Reading

    def version(self) -> int:
        with begin_read(self._attached()) as txn:
            return int(library.lamina_txn_version(txn))

    def tables(self) -> list[str]:
        entries, count = POINTER(TableEntry)(), c_size_t()
        with begin_read(self._attached()) as txn:
            call(library.lamina_list_tables, txn, byref(entries), byref(count))
            found = [
                entry.definition[0].name.decode() for entry in entries[: count.value] if not entry.dropped
            ]
        library.lamina_free(entries)
        return sorted(found)

    def tags(self) -> dict[str, int]:
        entries, count = POINTER(TagEntry)(), c_size_t()
        call(library.lamina_list_tags, self._attached(), byref(entries), byref(count))
        found = {entry.name.decode(): entry.version for entry in entries[: count.value]}
        library.lamina_free(entries)
        return found

    def scan(
        self,
        table: str,
        *,
        version: int | None = None,
        time: datetime | date | str | None = None,
        tag: str | None = None,
        columns: Iterable[str] | None = None,
        where: Where | None = None,
    ) -> Scan:
        """Pins a version of a table, by default the latest. `where` is as in {"a": 1, "b": {"gt": 2}}."""
        return Scan(self._attached(), table, to_point(version, time, tag), columns, where)

    def read(
        self,
        table: str,
        *,
        version: int | None = None,
        time: datetime | date | str | None = None,
        tag: str | None = None,
        columns: Iterable[str] | None = None,
        where: Where | None = None,
    ) -> pa.Table:
        """Reads a whole scan into memory."""
        with self.scan(table, version=version, time=time, tag=tag, columns=columns, where=where) as scan:
            return scan.read()

    def find_job(self, job: str) -> Commit | None:
        """The commit that did a job, if there is one."""
        info = CommitInfo()
        call(library.lamina_find_job, self._attached(), c_text(job, "a job"), byref(info))
        return commit_from_info(info) if info.replayed else None

    # ---- Writing

    def create_table(
        self,
        table: str,
        schema: pa.Schema,
        *,
        key: Iterable[str] = (),
        partition_by: Iterable[str] = (),
        exist_ok: bool = False,
    ) -> None:
        """Also creates a missing database. It has to hold the database for a moment."""
        self._check_open()
        if exist_ok and self._has_table(table):
            return
        statement = create_statement(table, schema, names(key), names(partition_by))
        try:
            run_command(["sql", "--", self.path], c_text(statement, "a name"))
        except Error as error:
            if exist_ok and self._has_table(table):
                return
            raise Error(error.code, f"cannot create table '{table}': {error}") from None

    def write(
        self,
        table: str,
        data: ArrowData,
        *,
        mode: Mode = "append",
        message: str | None = None,
        job: str | None = None,
    ) -> Commit:
        """Writes Arrow data as one commit. A missing table is first created from the data's schema."""
        _check_mode(mode)
        reader = open_data(data)
        self.create_table(table, reader.schema, exist_ok=True)
        if job is not None and (first := self.find_job(job)):
            return first
        receipt = self.stage(table, reader)
        try:
            return self.publish(table, [receipt], mode=mode, message=message, job=job)
        except BaseException as error:
            with suppress(Error):
                self.discard(receipt)
            # Another writer may have done the job since the look above.
            if isinstance(error, Error) and job is not None and (first := self.find_job(job)):
                return first
            raise

    def stage(self, table: str, data: ArrowData, *, job: str | None = None) -> str:
        """Writes a segment that nobody sees until its receipt is published."""
        return stage(self._attached(), table, open_data(data), job)

    def publish(
        self,
        table: str,
        receipts: Iterable[str],
        *,
        mode: Mode = "append",
        message: str | None = None,
        job: str | None = None,
    ) -> Commit:
        """Makes one commit of staged segments. If it fails, they stay staged."""
        _check_mode(mode)
        self._check_open()
        options = [b"--mode=append" if mode == "append" else b"--mode=overwrite"]
        if mode == "overwrite_partitions":
            if not (columns := self._partition_columns(table)):
                raise Error("invalid", f"table '{table}' has no partitions")
            options.append(partition_option(columns))
        return publish(self.path, table, names(receipts), options, message=message, job=job)

    def discard(self, receipt: str) -> bool:
        """Removes a staged segment. False if it is gone already."""
        removed = c_bool()
        call(library.lamina_stage_discard, self._attached(), c_text(receipt, "a receipt"), byref(removed))
        return removed.value

    def discard_job(self, table: str, job: str) -> None:
        """Removes every segment that was staged under a job's name, finished or not."""
        call(
            library.lamina_stage_discard_job, self._attached(), c_text(table, "a table"), c_text(job, "a job")
        )

    def _has_table(self, table: str) -> bool:
        try:
            with begin_read(self._attached()) as txn, open_table(txn, table):
                return True
        except Error as error:
            if error.code == "not_found":
                return False
            raise

    def _partition_columns(self, table: str) -> list[str]:
        with begin_read(self._attached()) as txn, open_table(txn, table) as opened:
            definition = library.lamina_table_definition(opened)[0]
            return [name.decode() for name in definition.partition_by[: definition.partition_count]]


def _check_mode(mode: str) -> None:
    if mode not in get_args(Mode):
        raise Error("invalid", f"mode must be one of {', '.join(get_args(Mode))}, not {mode!r}")
