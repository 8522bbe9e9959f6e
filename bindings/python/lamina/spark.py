"""The Spark data source `lamina`. Register it with `spark.dataSource.register(LaminaDataSource)`.

Spark plans, runs each task, and commits or aborts in different processes, and pickles these objects from
one to the next. So they hold only plain data, and every step attaches to the database anew.
"""

# PySpark is optional, so the type checker may not know its classes.
# mypy: allow-subclassing-any

import json
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceReader,
    InputPartition,
    WriterCommitMessage,
)
from pyspark.sql.types import StructType

from lamina import Database, Error, Scan, _spark_driver
from lamina._arguments import Where, whole_number
from lamina._database import Mode
from lamina._spark_driver import PINNED_OPTION
from lamina._spark_types import to_arrow, to_spark

__all__ = ["LaminaDataSource"]

ROWS_PER_SPLIT = 1_000_000
OVERWRITE_SETTING = "spark.sql.sources.partitionOverwriteMode"
READ_OPTIONS = ["path", "table", "version", "time", "tag", "columns", "where", "splits"]
WRITE_OPTIONS = ["path", "table", "message", "job", "key", "partition_by", "partitionOverwriteMode"]


def _check_options(options: Mapping[str, str], known: Collection[str]) -> None:
    for name in options:
        if name.lower() not in map(str.lower, [*known, PINNED_OPTION]):
            raise Error("invalid", f"unknown option '{name}'; expected one of {', '.join(known)}")
    if "path" not in options or "table" not in options:
        raise Error("invalid", "give the database's directory as the path, and the option 'table'")


def _number(options: Mapping[str, str], name: str, least: int) -> int | None:
    text = options.get(name)
    return None if text is None else whole_number(int(text) if text.isdecimal() else text, name, least)


def _list(options: Mapping[str, str], name: str) -> list[str]:
    return [item.strip() for item in options[name].split(",")] if name in options else []


def _where(options: Mapping[str, str]) -> Where | None:
    try:
        where: Where | None = json.loads(options.get("where", "null"), parse_float=Decimal)
    except ValueError as error:
        raise Error("invalid", f"the option 'where' is not JSON: {error}") from None
    return where


def _scan(options: Mapping[str, str], columns: list[str] | None = None) -> Scan:
    _check_options(options, READ_OPTIONS)
    pinned = int(options[PINNED_OPTION]) if options.get(PINNED_OPTION) else None
    with Database(options["path"]) as db:
        return db.scan(
            options["table"],
            version=_number(options, "version", 0) if pinned is None else pinned,
            time=options.get("time") if pinned is None else None,
            tag=options.get("tag") if pinned is None else None,
            columns=columns,
            where=_where(options),
        )


@dataclass
class _Reader(DataSourceReader):
    path: str
    table: str
    version: int
    schema: pa.Schema
    where: Where | None
    splits: int

    def partitions(self) -> list[InputPartition]:
        return [InputPartition(split) for split in range(self.splits)]

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        with (
            Database(self.path) as db,
            db.scan(self.table, version=self.version, columns=self.schema.names, where=self.where) as scan,
            scan.reader(partition.value, self.splits) as batches,
        ):
            for batch in batches:
                yield batch.rename_columns(self.schema.names).cast(self.schema)


@dataclass
class _Staged(WriterCommitMessage):
    receipt: str
    dynamic: bool  # The session's setting, which Spark shows only to tasks.


@dataclass
class _Writer(DataSourceArrowWriter):
    """Spark hands over one receipt for each task, from the attempt that won, so no row is published twice.

    It does not tell of the other attempts, nor of all finished tasks when it aborts. So every segment is
    staged under `label`, by which they are found and removed.
    """

    path: str
    table: str
    schema: pa.Schema
    mode: Mode | None  # None for an overwrite of partitions, whose extent the session's setting decides.
    message: str | None
    job: str | None
    label: str

    def write(self, iterator: Iterator[pa.RecordBatch]) -> _Staged:
        # Spark's settings decide the batches' exact types, such as the zone of a timestamp.
        first = next(iterator, None)
        if first is None:
            return self._stage(self.schema.empty_table())
        return self._stage(pa.RecordBatchReader.from_batches(first.schema, chain([first], iterator)))

    def _stage(self, data: pa.Table | pa.RecordBatchReader) -> _Staged:
        task = TaskContext.get()
        setting = task and task.getLocalProperty(OVERWRITE_SETTING)
        with Database(self.path) as db:
            return _Staged(db.stage(self.table, data, job=self.label), str(setting).lower() == "dynamic")

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        staged = [message for message in messages if isinstance(message, _Staged)]
        if not staged or len(staged) < len(messages):
            raise Error("invalid", "Spark asks to commit, but a task has given no receipt")
        with Database(self.path) as db:
            if self.job is None or db.find_job(self.job) is None:
                mode = self.mode or ("overwrite_partitions" if staged[0].dynamic else "overwrite")
                receipts = [each.receipt for each in staged]
                db.publish(self.table, receipts, mode=mode, message=self.message, job=self.job)
            # The commit stands, so Spark must not hear of a failure. Cleaning removes what is left.
            with suppress(Error):
                db.discard_job(self.table, self.label)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        with Database(self.path) as db:
            db.discard_job(self.table, self.label)


def _mode(options: Mapping[str, str], overwrite: bool, partitioned: bool) -> Mode | None:
    extent = options.get("partitionOverwriteMode", "").lower()
    if extent not in ("", "static", "dynamic"):
        raise Error("invalid", f"partitionOverwriteMode must be static or dynamic, not '{extent}'")
    if not overwrite:
        return "append"
    if extent == "dynamic":
        return "overwrite_partitions"
    return None if partitioned and not extent else "overwrite"


class LaminaDataSource(DataSource):
    """Reads splits of one version of a table, and writes a data frame as one commit."""

    @classmethod
    def name(cls) -> str:
        return "lamina"

    def _scan(self, columns: list[str] | None) -> Scan:
        """Where no driver has pinned a version, as under SQL, the first scan settles it for all actions."""
        scan = _scan(self.options, columns)
        self.options[PINNED_OPTION] = str(scan.version)
        return scan

    def schema(self) -> StructType:
        with self._scan(_list(self.options, "columns") or None) as scan:
            return to_spark(scan.schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        options = self.options
        with self._scan(schema.names) as scan:
            splits = _number(options, "splits", 1) or scan.count() // ROWS_PER_SPLIT + 1
        path = Database(options["path"]).path
        return _Reader(path, options["table"], scan.version, to_arrow(schema), _where(options), splits)

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        options = self.options
        _check_options(options, WRITE_OPTIONS)
        table, fields = options["table"], to_arrow(schema)
        with Database(options["path"]) as db:
            key, partition_by = _list(options, "key"), _list(options, "partition_by")
            db.create_table(table, fields, key=key, partition_by=partition_by, exist_ok=True)
            # Refuses columns that do not match before any task has run.
            db.discard(db.stage(table, fields.empty_table()))
            mode = _mode(options, overwrite, partitioned=bool(db._partition_columns(table)))
        label = f"spark-{uuid.uuid4()}"
        return _Writer(db.path, table, fields, mode, options.get("message"), options.get("job"), label)


_spark_driver.install(LaminaDataSource.name(), _scan)
