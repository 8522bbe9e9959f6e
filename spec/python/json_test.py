"""Lists, structs and maps, which become columns of json."""

import json
import math
import warnings
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from support import Case

NESTED = pa.table(
    {
        "tags": [['a"\n', None], None, []],
        "point": [{"x": 1.0, "on": [date(2020, 1, 31)]}, {"x": -math.inf, "on": None}, None],
        "prices": pa.array([[(1, Decimal("0.10"))], [], None], pa.map_(pa.int8(), pa.decimal128(30, 2))),
        "seen": [None, {"at": datetime(2020, 1, 1, tzinfo=UTC), "by": b"\xff"}, None],
    }
)
TEXTS = {
    "tags": ['["a\\"\\n",null]', None, "[]"],
    "point": ['{"x":1.0,"on":["2020-01-31"]}', '{"x":"-Infinity","on":null}', None],
    "prices": ['{"1":0.10}', "{}", None],
    "seen": [None, '{"at":"2020-01-01T00:00:00.000000Z","by":"ff"}', None],
}


class Json(Case):
    def check_stored(self, table, copies=1):
        self.assertEqual(set(self.db.sql(f"DESCRIBE {table}")["type"].to_pylist()), {"json"})
        self.assertEqual(self.db.read(table).to_pydict(), {name: TEXTS[name] * copies for name in TEXTS})

    def test_arrow_data_is_stored_as_its_text(self):
        self.db.write("t", NESTED.slice(0, 1))
        self.db.write("t", NESTED.slice(1).to_reader())
        self.check_stored("t")

    def test_a_dict_keeps_its_own_keys_and_digits(self):
        values = [{"a": Decimal("1.10")}, {"b": [1, "x", None]}, '"text"', None]
        self.db.write("t", [{"n": value} for value in values])
        self.assertEqual(self.values("t"), ['{"a":1.10}', '{"b":[1,"x",null]}', '"text"', None])
        self.assertEqual(self.db.sql("DESCRIBE t")["type"].to_pylist(), ["json"])
        with self.refused("invalid", "'n'"):
            self.db.write("t", [{"n": []}, {"n": "text"}])

    def test_a_column_that_is_null_in_the_first_file_is_json_too(self):
        paths = [self.directory / "a.parquet", self.directory / "b.parquet"]
        for path, value in zip(paths, [None, [1]], strict=True):
            pq.write_table(pa.table({"n": [value]}), path)
        self.db.load("t", paths)
        self.assertEqual(self.db.sql("DESCRIBE t")["type"].to_pylist(), ["json"])

    def test_parquet_keeps_the_type_on_either_route(self):
        path, out = self.directory / "in.parquet", self.directory / "out.parquet"
        pq.write_table(NESTED, path)
        self.db.load("t", [path, path])
        self.check_stored("t", 2)
        self.command("load", "u", path)
        self.check_stored("u")
        self.lua('db:table("u"):export("out.parquet")')
        self.db.load("v", out)
        self.check_stored("v")
        self.db.export("v", out)
        self.command("load", "w", out)
        self.check_stored("w")
        duck = self.enterContext(duckdb.connect(config={"autoinstall_known_extensions": False}))
        read = duck.read_parquet(str(out)).select("typeof(point), point ->> '$.on[0]'")
        self.assertEqual(read.fetchone(), ("JSON", "2020-01-31"))
        self.assertEqual(pq.read_table(out).to_pydict(), TEXTS)
        self.enterContext(warnings.catch_warnings(action="ignore"))  # Polars knows no type for JSON.
        self.assertEqual(json.loads(pl.read_parquet(out)["tags"][0]), NESTED["tags"][0].as_py())
