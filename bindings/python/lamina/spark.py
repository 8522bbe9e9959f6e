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
from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceReader,
    InputPartition,
    WriterCommitMessage,
)
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

from lamina import Database, Error, Scan
from lamina._arguments import Where, whole_number
from lamina._database import Mode

__all__ = ["LaminaDataSource"]

ROWS_PER_SPLIT = 1_000_000
READ_OPTIONS = ["path", "table", "version", "time", "tag", "columns", "where", "splits"]
WRITE_OPTIONS = ["path", "table", "message", "job", "key", "partition_by", "partitionOverwriteMode"]


def _check_options(options: Mapping[str, str], known: Collection[str]) -> None:
    for name in options:
        if name.lower() not in map(str.lower, known):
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


@dataclass
class _Writer(DataSourceArrowWriter):
    """Spark hands over one receipt for each task, from the attempt that won, so no row is published twice.

    It does not tell of the other attempts, nor of all finished tasks when it aborts. So every segment is
    staged under `label`, by which they are found and removed.
    """

    path: str
    table: str
    schema: pa.Schema
    mode: Mode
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
        with Database(self.path) as db:
            return _Staged(db.stage(self.table, data, job=self.label))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        receipts = [message.receipt for message in messages if isinstance(message, _Staged)]
        if len(receipts) < len(messages):
            raise Error("invalid", "Spark asks to commit, but a task has given no receipt")
        with Database(self.path) as db:
            if self.job is None or db.find_job(self.job) is None:
                receipts = receipts or [self._stage(self.schema.empty_table()).receipt]
                db.publish(self.table, receipts, mode=self.mode, message=self.message, job=self.job)
            # The commit stands, so Spark must not hear of a failure. Cleaning removes what is left.
            with suppress(Error):
                db.discard_job(self.table, self.label)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        with Database(self.path) as db:
            db.discard_job(self.table, self.label)


class LaminaDataSource(DataSource):
    """Reads splits of one version of a table, and writes a data frame as one commit."""

    _version: int | None = None

    @classmethod
    def name(cls) -> str:
        return "lamina"

    def _scan(self, db: Database, columns: list[str] | None) -> Scan:
        """The first scan settles the version, so a data frame's schema and all its actions agree."""
        options = self.options
        settled = self._version is not None
        scan = db.scan(
            options["table"],
            version=self._version if settled else _number(options, "version", 0),
            time=None if settled else options.get("time"),
            tag=None if settled else options.get("tag"),
            columns=columns,
            where=_where(options),
        )
        self._version = scan.version
        return scan

    def schema(self) -> StructType:
        _check_options(self.options, READ_OPTIONS)
        with (
            Database(self.options["path"]) as db,
            self._scan(db, _list(self.options, "columns") or None) as scan,
        ):
            return from_arrow_schema(scan.schema)

    def reader(self, schema: StructType) -> DataSourceReader:
        _check_options(self.options, READ_OPTIONS)
        table = self.options["table"]
        with Database(self.options["path"]) as db, self._scan(db, schema.names) as scan:
            splits = _number(self.options, "splits", 1) or scan.count() // ROWS_PER_SPLIT + 1
            return _Reader(
                db.path, table, scan.version, to_arrow_schema(schema), _where(self.options), splits
            )

    def writer(self, schema: StructType, overwrite: bool) -> DataSourceArrowWriter:
        options = self.options
        _check_options(options, WRITE_OPTIONS)
        extent = options.get("partitionOverwriteMode", "static").lower()
        if extent not in ("static", "dynamic"):
            raise Error("invalid", f"partitionOverwriteMode must be static or dynamic, not '{extent}'")
        mode: Mode = (
            "append" if not overwrite else "overwrite" if extent == "static" else "overwrite_partitions"
        )
        table = options["table"]
        # Spark marks a column as not null by the accident of how it was computed.
        fields = pa.schema([field.with_nullable(True) for field in to_arrow_schema(schema)])
        with Database(options["path"]) as db:
            key, partition_by = _list(options, "key"), _list(options, "partition_by")
            db.create_table(table, fields, key=key, partition_by=partition_by, exist_ok=True)
            # Refuses columns that do not match before any task has run.
            db.discard(db.stage(table, fields.empty_table()))
        label = f"spark-{uuid.uuid4()}"
        return _Writer(db.path, table, fields, mode, options.get("message"), options.get("job"), label)
