"""The Spark data source `lamina`. Register it with `spark.dataSource.register(LaminaDataSource)`.

Spark plans, runs each task, and commits or aborts in different processes, and pickles these objects from
one to the next. So they hold only plain data, and every step attaches to the database anew.
"""

# PySpark is optional, so the type checker may not know its classes.
# mypy: allow-subclassing-any

import json
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from decimal import Decimal

import pyarrow as pa
from pyspark.sql.datasource import (
    DataSource,
    DataSourceArrowWriter,
    DataSourceReader,
    InputPartition,
)
from pyspark.sql.types import StructType

from lamina import Database, Error, Scan, _spark_driver
from lamina._spark_driver import PINNED_OPTION
from lamina._spark_types import to_arrow, to_spark
from lamina._spark_writers import KeyedWriter, StagingWriter, Target
from lamina._values import Where

__all__ = ["LaminaDataSource"]

ROWS_PER_SPLIT = 1_000_000
READ_OPTIONS = ["path", "table", "version", "time", "tag", "columns", "where", "splits"]
WRITE_OPTIONS = [
    "path",
    "table",
    "mode",
    "exact",
    "message",
    "job",
    "key",
    "partition_by",
    "partitionOverwriteMode",
]


def _check_options(options: Mapping[str, str], known: Collection[str]) -> None:
    for name in options:
        if name.lower() not in map(str.lower, [*known, PINNED_OPTION]):
            raise Error("invalid", f"unknown option '{name}'; expected one of {', '.join(known)}")
    if "path" not in options or "table" not in options:
        raise Error("invalid", "give the database's directory as the path, and the option 'table'")


def _number(options: Mapping[str, str], name: str, least: int) -> int | None:
    text = options.get(name)
    if text is not None and not (text.isdecimal() and int(text) >= least):
        raise Error("invalid", f"{name} must be a whole number, {least} or more, not '{text}'")
    return None if text is None else int(text)


def _choice(options: Mapping[str, str], name: str, choices: list[str]) -> str | None:
    text = options.get(name)
    if text is not None and text.lower() not in choices:
        raise Error("invalid", f"{name} must be {' or '.join(choices)}, not '{text}'")
    return text and text.lower()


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
    """It has no `pushFilters`. Spark 4.1 keeps the reader that took a query's filters for the data frame's
    other queries, even for both sides of a union, which then silently lose rows.
    """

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
        table, fields, key = options["table"], to_arrow(schema), _list(options, "key")
        by_key = _choice(options, "mode", ["upsert", "sync"])
        extent = _choice(options, "partitionOverwriteMode", ["static", "dynamic"])
        exact = _choice(options, "exact", ["true", "false"]) != "false"
        if by_key and overwrite:
            raise Error("invalid", f"the option mode = {by_key} needs Spark's mode append")
        with Database(options["path"]) as db:
            is_new = not db._has_table(table)
            if is_new and by_key and not key:
                raise Error("invalid", "upsert and sync match rows by primary key; set the option key")
            if is_new:
                db.create_table(
                    table, fields, key=key, partition_by=_list(options, "partition_by"), exist_ok=True
                )
            # Refuses columns that do not match before any task has run.
            db.discard(db.stage(table, fields.empty_table()))
            is_partitioned = bool(db._partition_columns(table))
        target = Target(db.path, table, fields, is_new, options.get("message"), options.get("job"), exact)
        if by_key:
            return KeyedWriter(target, "upsert" if by_key == "upsert" else "sync", key or None)
        if not overwrite:
            return StagingWriter(target, "append")
        if extent == "dynamic":
            return StagingWriter(target, "overwrite_partitions")
        return StagingWriter(target, None if is_partitioned and not extent else "overwrite")


_spark_driver.install(LaminaDataSource.name(), _scan)
