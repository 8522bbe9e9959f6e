"""Commits, and lists of them."""

import dataclasses
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import pyarrow as pa

HISTORY = pa.schema(
    [
        ("version", pa.int64()),
        ("time", pa.timestamp("us", "UTC")),
        ("operations", pa.list_(pa.string())),
        ("inserted", pa.int64()),
        ("updated", pa.int64()),
        ("deleted", pa.int64()),
        ("erased", pa.int64()),
        ("message", pa.string()),
        ("tags", pa.list_(pa.string())),
    ]
)


@dataclass(frozen=True)
class Commit:
    version: int
    time: datetime
    inserted: int
    updated: int
    deleted: int
    changed: bool  # If not, no version was made, and `version` is the latest.
    replayed: bool  # It had been done before, and this describes the first time.
    reverted: int | None = None  # The version that has undone a replayed commit.
    skipped: int = 0  # Rows that a revert left alone.
    returned: pa.Table | None = dataclasses.field(default=None, compare=False)  # What `returning` asked for.


@dataclass(frozen=True, kw_only=True)
class Erasure(Commit):
    erased: int  # Rows, however many versions each had. `deleted` counts those that were live.
    pending: bool  # Earlier readers still hold files with the rows.
    rolled_back: int  # Staged segments.
    same_key: int  # Other rows, which stay, and have had the key of an erased one.
    unreached: tuple[str, ...]  # Places that may still have the rows.


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


def to_commit(fields: Mapping[str, Any]) -> Commit:
    known = {each.name for each in dataclasses.fields(Erasure)}
    given = {name: value for name, value in fields.items() if name in known} | {"time": _time(fields["time"])}
    if "erased" not in given:
        return Commit(**given)
    # The record of a job has only the count.
    given["unreached"] = tuple(given.get("unreached", ()))
    return Erasure(**{"pending": False, "rolled_back": 0, "same_key": 0} | given)


def to_history(entries: Sequence[dict[str, Any]], of_table: bool) -> pa.Table:
    for entry in entries:
        entry["time"] = _time(entry["time"])
        entry.setdefault("erased", 0)
        entry["tables"] = [each["name"] for each in entry.get("tables", [])]
    last = pa.field("rows", pa.int64()) if of_table else pa.field("tables", pa.list_(pa.string()))
    return pa.Table.from_pylist(entries, HISTORY.append(last))
