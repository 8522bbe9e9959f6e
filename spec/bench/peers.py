"""peers.py ENGINE DIRECTORY: the workload's operations on DuckDB or deltalake, with their default settings.

remote.lua sends one JSON array a line, a method of Session and its arguments, and reads one reply a line.
"""

import json
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier
from time import perf_counter
from typing import Any

import deltalake
import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

Row = dict[str, Any]


def to_arrow(rows: list[Row], schema: pa.Schema) -> pa.Table:
    timed = [row | {"time_hour": datetime.fromisoformat(row["time_hour"])} for row in rows]
    return pa.Table.from_pylist(timed, schema)


class DuckDB:
    def __init__(self, directory: Path, schema: pa.Schema) -> None:
        self.schema = schema
        no_downloads = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
        self.db = duckdb.connect(directory / "db", config=no_downloads)
        self.insert_sql = f"INSERT INTO flights VALUES ({', '.join('?' for _ in schema)})"

    def version(self, _: object) -> str:
        return str(duckdb.__version__)

    def native(self, rows: list[Row]) -> Any:
        """One row goes in fastest as parameters, and many as an Arrow table."""
        zoneless = [
            field.with_type(pa.timestamp("us")) if field.name == "time_hour" else field
            for field in self.schema
        ]
        table = to_arrow(rows, self.schema).cast(pa.schema(zoneless))
        return list(table.to_pylist()[0].values()) if len(rows) == 1 else table

    def load(self, path: str) -> None:
        types = {pa.int64(): "BIGINT", pa.string(): "TEXT"}
        columns = [f"{field.name} {types.get(field.type, 'TIMESTAMP')}" for field in self.schema][1:]
        key_type = "TEXT" if self.schema[0].type == pa.string() else "INTEGER"
        self.db.execute(f"CREATE TABLE flights (id {key_type} PRIMARY KEY, {', '.join(columns)})")
        quoted = path.replace("'", "''")
        self.db.execute(f"COPY flights FROM '{quoted}' (HEADER)")
        self.db.execute("CHECKPOINT")

    def query(self, sql: str) -> list[Row]:
        return [{"label": label, "n": n, "mean": mean} for label, n, mean in self.db.execute(sql).fetchall()]

    def group_by(self, _: object) -> list[Row]:
        return self.query("SELECT carrier, count(*), avg(dep_delay) FROM flights GROUP BY carrier")

    def group_by_pair(self, _: object) -> None:
        """The groups stay for `summarise`, which is not timed."""
        sql = "SELECT tailnum, flight, count(*), avg(dep_delay) FROM flights GROUP BY tailnum, flight"
        self.groups = self.db.execute(sql).fetchall()

    def summarise(self, _: object) -> Row:
        groups, self.groups = self.groups, []
        checksum = sum((int(tailnum[1:]) + 1) * (flight + 1) * n for tailnum, flight, n, _mean in groups)
        count, means = sum(group[2] for group in groups), sum(group[3] or 0 for group in groups)
        return {"groups": len(groups), "count": count, "checksum": checksum, "means": means}

    def sum_all(self, _: object) -> Row:
        names = [field.name for field in self.schema if field.type == pa.int64()][1:]
        sums = self.db.execute(f"SELECT {', '.join(f'sum({name})' for name in names)} FROM flights")
        return dict(zip(names, sums.fetchall()[0], strict=True))

    def count_late(self, _: object) -> int:
        sql = "SELECT count(*) FROM flights WHERE dep_delay > 60 AND origin = 'JFK'"
        return int(self.db.execute(sql).fetchall()[0][0])

    def get(self, key: int) -> Row:
        values = self.db.execute("SELECT * FROM flights WHERE id = ?", [key]).fetchall()[0]
        return dict(zip(self.schema.names, values, strict=True))

    def insert(self, values: list[Any]) -> None:
        self.db.execute(self.insert_sql, values)

    def upsert(self, rows: pa.Table) -> None:
        assignments = ", ".join(f"{name} = excluded.{name}" for name in self.schema.names[1:])
        self.db.register("incoming", rows)
        self.db.execute(f"INSERT INTO flights FROM incoming ON CONFLICT (id) DO UPDATE SET {assignments}")

    def update(self, update: Row) -> None:
        self.db.execute("UPDATE flights SET dep_delay = ? WHERE id = ?", [update["delay"], update["id"]])

    def update_month(self, month: int) -> None:
        self.db.execute("UPDATE flights SET dep_delay = dep_delay + 1 WHERE month = ?", [month])

    def catch_up(self) -> None:
        """Connections see each other's commits by themselves."""


class DeltaLake:
    def __init__(self, directory: Path, schema: pa.Schema) -> None:
        self.path = directory / "db"
        self.schema = schema
        if self.path.exists():
            self.table = deltalake.DeltaTable(self.path)

    def version(self, _: object) -> str:
        return str(deltalake.__version__)

    def native(self, rows: list[Row]) -> Any:
        return to_arrow(rows, self.schema)

    def load(self, path: str) -> None:
        options = pyarrow.csv.ConvertOptions(column_types=self.schema, strings_can_be_null=True)
        deltalake.write_deltalake(self.path, pyarrow.csv.read_csv(path, convert_options=options))
        self.table = deltalake.DeltaTable(self.path)

    @staticmethod
    def by_carrier(table: Any) -> list[Row]:
        rows = table.to_pyarrow_table(columns=["carrier", "dep_delay"])
        groups = rows.group_by("carrier").aggregate([([], "count_all"), ("dep_delay", "mean")])
        names = {"carrier": "label", "count_all": "n", "dep_delay_mean": "mean"}
        return list(groups.rename_columns(names).to_pylist())

    def group_by(self, _: object) -> list[Row]:
        return self.by_carrier(self.table)

    def group_by_at_first(self, _: object) -> list[Row]:
        return self.by_carrier(deltalake.DeltaTable(self.path, version=0))

    def count_late(self, _: object) -> int:
        late = (pc.field("dep_delay") > 60) & (pc.field("origin") == "JFK")
        return int(self.table.to_pyarrow_dataset().count_rows(filter=late))

    def get(self, key: int) -> Row:
        return dict(self.table.to_pyarrow_table(filters=[("id", "=", key)]).to_pylist()[0])

    def insert(self, rows: pa.Table) -> None:
        deltalake.write_deltalake(self.table, rows, mode="append")

    def upsert(self, rows: pa.Table) -> None:
        merge = self.table.merge(rows, "new.id = old.id", source_alias="new", target_alias="old")
        merge.when_matched_update_all().when_not_matched_insert_all().execute()

    def update(self, update: Row) -> None:
        self.table.update({"dep_delay": str(update["delay"])}, predicate=f"id = {update['id']}")

    def update_month(self, month: int) -> None:
        self.table.update({"dep_delay": "dep_delay + 1"}, predicate=f"month = {month}")

    def catch_up(self) -> None:
        self.table.update_incremental()


Engine = DuckDB | DeltaLake
ENGINES: dict[str, Callable[[Path, pa.Schema], Engine]] = {"duckdb": DuckDB, "deltalake": DeltaLake}
CONFLICTS = (duckdb.TransactionException, deltalake.exceptions.DeltaError)


class Session:
    """`call` and `contend` are those of session.lua."""

    def __init__(self, name: str, directory: Path) -> None:
        self.name = name
        self.directory = directory

    def open(self) -> Engine:
        return ENGINES[self.name](self.directory, self.schema)

    def define(self, columns: list[str], text: dict[str, bool], settings: Row) -> None:
        types = dict.fromkeys(text, pa.string()) | {"time_hour": pa.timestamp("us", "UTC")}
        if settings.get("text_key"):
            types["id"] = pa.string()
        self.schema: pa.Schema = pa.schema((name, types.get(name, pa.int64())) for name in columns)
        self.warm_up()
        self.engine = self.open()

    def warm_up(self) -> None:
        """Loads one row elsewhere, so that the timed load does not pay for lazy imports and thread pools."""
        with TemporaryDirectory(dir=self.directory) as directory:
            sample = Path(directory) / "sample.csv"
            sample.write_text(",".join(self.schema.names) + "\n1" + "," * (len(self.schema) - 1) + "\n")
            ENGINES[self.name](Path(directory), self.schema).load(str(sample))

    def call(self, operation: str, arguments: list[Any], budget: float) -> Row | None:
        method = getattr(self.engine, operation, None)
        if method is None:
            return None
        if operation in ("insert", "upsert"):
            arguments = [self.engine.native(rows) for rows in arguments]
        answers = []
        started = perf_counter()
        for argument in arguments:
            answers.append(method(argument))
            if perf_counter() - started > budget:
                break
        return {"seconds": perf_counter() - started, "done": len(answers), "answers": answers}

    def contend(self, updates_by_writer: list[list[Row]], budget: float) -> Row:
        engines = [self.open() for _ in updates_by_writer]
        together = Barrier(len(engines))
        committed: list[Row] = []
        failed: list[Row] = []

        def write(engine: Engine, updates: list[Row]) -> None:
            together.wait()
            for update in updates:
                try:
                    engine.catch_up()
                    engine.update(update)
                    committed.append(update)
                except CONFLICTS:
                    failed.append(update)
                if perf_counter() - started > budget:
                    break

        started = perf_counter()
        with ThreadPoolExecutor(len(engines)) as pool:
            list(pool.map(write, engines, updates_by_writer))
        seconds = perf_counter() - started
        self.engine.catch_up()
        return {"seconds": seconds, "committed": committed, "failed": len(failed)}


def main() -> None:
    session = Session(sys.argv[1], Path(sys.argv[2]))
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        print(json.dumps(getattr(session, method)(*arguments), default=str), flush=True)


if __name__ == "__main__":
    main()
