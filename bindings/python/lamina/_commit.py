"""Commits. The `lamina` command makes them, because it hosts the tables' policies."""

import json
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from lamina._arguments import EPOCH
from lamina._errors import Error
from lamina._native import PREFIX, CommitInfo, c_text


@dataclass(frozen=True)
class Commit:
    version: int
    time: datetime
    inserted: int
    updated: int
    deleted: int
    changed: bool  # If not, no version was made, and `version` is the latest.
    replayed: bool  # It had been done before, and this describes the first time.


def commit_from_info(info: CommitInfo) -> Commit:
    time = EPOCH + timedelta(microseconds=info.time)
    return Commit(info.version, time, info.inserted, info.updated, info.deleted, info.changed, info.replayed)


def run_command(arguments: Sequence[str | bytes], given: bytes) -> bytes:
    """No shell is involved. Give options as `--name=value` and the rest after `--`, so text stays text."""
    done = subprocess.run(
        [PREFIX / "bin" / "lamina", *arguments],
        input=given,
        capture_output=True,
        env=os.environ | {"LAMINA_ERROR_FORMAT": "json"},
    )
    if done.returncode == 0:
        return done.stdout
    complaint = done.stderr.decode(errors="replace").rstrip()
    try:
        report = json.loads(complaint.rpartition("\n")[2])
        code, message = report["code"], report["message"]
    except (ValueError, KeyError, TypeError):
        code, message = "io", f"the lamina command ended with status {done.returncode}: {complaint}"
    raise Error("invalid" if code == "usage" else code, message)


def partition_option(columns: Sequence[str]) -> bytes:
    """Any one column asks for a write by partition, so take one that the option's list reads as a name."""
    for name in columns:
        if name == name.strip() and "=" not in name and "\\" not in name:
            return b"--partition=" + name.replace(",", "\\,").encode()
    raise Error("invalid", "to replace partitions, the table needs a partition column with a plain name")


def publish(
    path: str, table: str, receipts: Sequence[str], options: Sequence[bytes], **texts: str | None
) -> Commit:
    named = [
        b"--%s=%s" % (name.encode(), c_text(text, name)) for name, text in texts.items() if text is not None
    ]
    operands = [os.fsencode(path), c_text(table, "a table's name"), b"-"]
    lines = b"\n".join(c_text(receipt, "a receipt") for receipt in receipts)
    if len(lines.split()) != len(receipts):
        raise Error("invalid", "one of the receipts is empty or has a blank in it")
    fields = json.loads(run_command(["publish", "--format=json", *options, *named, "--", *operands], lines))
    time = EPOCH if fields["time"] is None else datetime.fromisoformat(fields["time"]).replace(tzinfo=UTC)
    return Commit(**fields | {"time": time})
