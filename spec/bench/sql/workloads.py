"""Two sets of analytical queries, their data in Lamina and in DuckDB, and what it means to agree on them."""

import math
import re
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb

from spec.bench.sql.server import Rows, Server

HERE = Path(__file__).parent
FLIGHT_KEYS = {
    "flights": ["id"],
    "airlines": ["carrier"],
    "airports": ["faa"],
    "planes": ["tailnum"],
    "weather": ["origin", "time_hour"],
}


def open_duckdb(path: Path | str = ":memory:") -> duckdb.DuckDBPyConnection:
    peer = duckdb.connect(
        path, config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    peer.execute("SET default_null_order = 'nulls_first_on_asc_last_on_desc'")
    return peer


def statements(name: str) -> dict[str, str]:
    """The statements of a file, each of which follows a line `-- name: ...`."""
    found = re.findall(r"^-- (\w+):[^\n]*\n(.*?);$", (HERE / name).read_text(), re.MULTILINE | re.DOTALL)
    return dict(found)


def load_tpch(
    server: Server, peer: duckdb.DuckDBPyConnection, directory: Path, scale: float
) -> dict[str, str]:
    """Fills both databases, and returns the queries."""
    schema = (HERE / "tpch_schema.sql").read_text()
    server.execute(schema)
    peer.execute(re.sub(r",\s+PRIMARY KEY \(.*?\)", "", schema))  # It would not use the indexes to query.
    peer.execute((HERE / "tpch_data.sql").read_text().replace("$scale", str(scale)))
    for table in re.findall(r"CREATE TABLE (\w+)", schema):
        path = directory / f"{table}.csv"
        peer.table(table).write_csv(str(path))
        server.call("load", table, str(path))
        path.unlink()
    return statements("tpch_queries.sql")


def load_flights(server: Server, peer: duckdb.DuckDBPyConnection, directory: Path) -> dict[str, str]:
    """The same for the files that data.lua has prepared in `directory`."""
    for table, key in FLIGHT_KEYS.items():
        path = str(directory / ("keyed.csv" if table == "flights" else f"{table}.csv"))
        server.call("load", table, path, {"key": key})
        peer.execute(f"CREATE TABLE {table} AS FROM read_csv(?, sample_size = -1)", [path])
    queries = statements("flights.sql")
    setup = queries.pop("setup")
    server.execute(setup)
    peer.execute(setup)
    return queries


def same_value(ours: Any, theirs: Any) -> bool:
    """DuckDB divides decimals as doubles, so there its answer may differ in the last place of ours."""
    if isinstance(theirs, float) and isinstance(ours, str):
        last_place = 10.0 ** -len(ours.partition(".")[2])
        return last_place <= 1e-6 and math.isclose(float(ours), theirs, rel_tol=1e-13, abs_tol=last_place)
    if isinstance(theirs, float):
        return isinstance(ours, float) and math.isclose(ours, theirs, rel_tol=1e-12)
    if isinstance(theirs, Decimal):
        return isinstance(ours, str) and Decimal(ours) == theirs
    return bool(ours == (theirs.isoformat() if isinstance(theirs, date) else theirs))


def difference(ours: Rows, theirs: Rows) -> str | None:
    """The first way in which Lamina's answer is not DuckDB's."""
    if len(ours) != len(theirs):
        return f"{len(ours)} rows, where DuckDB has {len(theirs)}"
    for row, expected in zip(ours, theirs, strict=True):
        if len(row) != len(expected) or not all(map(same_value, row, expected)):
            return f"{row}, where DuckDB has {expected}"
    return None
