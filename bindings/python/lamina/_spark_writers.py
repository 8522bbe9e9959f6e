"""Spark's tasks each write a share of a data frame, and its driver makes one commit of them.

Spark hands over one message for each task, from the attempt that won, so no row is committed twice. It does
not tell of the other attempts, nor of all finished tasks when it aborts. So whatever a task writes carries
the write's label, by which it is found and removed.
"""

# PySpark is optional, so the type checker may not know its classes.
# mypy: allow-subclassing-any

import functools
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Literal

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql.datasource import DataSourceArrowWriter, WriterCommitMessage

from lamina import Database, Error
from lamina._data import Piece, Pieces

OVERWRITE_SETTING = "spark.sql.sources.partitionOverwriteMode"
ABANDONED_SECONDS = 24 * 3600


@dataclass
class Target:
    path: str
    table: str
    schema: pa.Schema
    is_new: bool
    message: str | None
    job: str | None
    exact: bool
    label: str = field(default_factory=lambda: f"spark-{uuid.uuid4()}")

    def reader(self, batches: Iterator[pa.RecordBatch]) -> pa.RecordBatchReader:
        """Spark's settings decide the batches' exact types, such as the zone of a timestamp."""
        first = next(batches, None)
        if first is None:
            return pa.RecordBatchReader.from_batches(self.schema, [])
        return pa.RecordBatchReader.from_batches(first.schema, chain([first], batches))

    def drop_if_unused(self) -> None:
        """Takes back the table that a failed write has created."""
        if self.is_new:
            with suppress(Error), Database(self.path) as db, db.transaction() as transaction:
                transaction._drop_if_empty(self.table)


@dataclass
class _Share(WriterCommitMessage):
    name: str  # A receipt, or a file's.
    dynamic: bool = False  # The session's setting, which Spark shows only to tasks.


def _shares(messages: list[WriterCommitMessage | None]) -> list[_Share]:
    shares = [message for message in messages if isinstance(message, _Share)]
    if not shares or len(shares) < len(messages):
        raise Error("invalid", "Spark asks to commit, but a task has not given its share")
    return shares


@dataclass
class StagingWriter(DataSourceArrowWriter):
    """Each task stages a segment, so the commit rewrites nothing."""

    target: Target
    mode: Literal["append", "overwrite", "overwrite_partitions"] | None  # None leaves it to the session.

    def write(self, iterator: Iterator[pa.RecordBatch]) -> _Share:
        target, task = self.target, TaskContext.get()
        setting = task and task.getLocalProperty(OVERWRITE_SETTING)
        with Database(target.path) as db:
            receipt = db.stage(target.table, target.reader(iterator), job=target.label, exact=target.exact)
        return _Share(receipt, str(setting).lower() == "dynamic")

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        target, shares = self.target, _shares(messages)
        mode = self.mode or ("overwrite_partitions" if shares[0].dynamic else "overwrite")
        with Database(target.path) as db:
            if target.job is None or db.find_job(target.job) is None:
                receipts = [share.name for share in shares]
                db.publish(target.table, receipts, mode=mode, message=target.message, job=target.job)
            else:
                # This write of nothing refuses a job that was done for another table.
                db.write(target.table, target.schema.empty_table(), job=target.job)
            # The commit stands, so Spark must not hear of a failure. Cleaning removes what is left.
            with suppress(Error):
                db.discard_job(target.table, target.label)

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        with Database(self.target.path) as db:
            db.discard_job(self.target.table, self.target.label)
        self.target.drop_if_unused()


@dataclass
class KeyedWriter(DataSourceArrowWriter):
    """A segment can only add rows, so each task leaves an Arrow file, and the driver writes them by key."""

    target: Target
    mode: Literal["upsert", "sync"]
    key: list[str] | None

    @property
    def _folder(self) -> Path:
        return Path(self.target.path, self.target.label)

    def write(self, iterator: Iterator[pa.RecordBatch]) -> _Share:
        rows, name = self.target.reader(iterator), f"{uuid.uuid4()}.arrow"
        self._folder.mkdir(exist_ok=True)
        with (
            pa.OSFile(str(self._folder / name), "wb") as file,
            pa.ipc.new_stream(file, rows.schema) as writer,
        ):
            for batch in rows:
                writer.write_batch(batch)
        return _Share(name)

    def _open(self, share: _Share) -> pa.RecordBatchReader:
        return pa.ipc.open_stream(pa.OSFile(str(self._folder / share.name)))

    def commit(self, messages: list[WriterCommitMessage | None]) -> None:
        target = self.target
        pieces = Pieces([Piece(functools.partial(self._open, share)) for share in _shares(messages)])
        options = {"mode": self.mode, "key": self.key, "message": target.message, "job": target.job}
        with Database(target.path) as db, db._writing() as host:
            host.call(
                "write", target.table, options | {"allow_empty": True, "exact": target.exact}, pieces=pieces
            )
        self._remove_files()

    def abort(self, messages: list[WriterCommitMessage | None]) -> None:
        self._remove_files()
        self.target.drop_if_unused()

    def _remove_files(self) -> None:
        """Also those that a dead driver has left."""
        for folder in Path(self.target.path).glob("spark-*"):
            with suppress(OSError):
                if folder == self._folder or folder.stat().st_mtime < time.time() - ABANDONED_SECONDS:
                    shutil.rmtree(folder)
