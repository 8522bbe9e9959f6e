"""Parquet in and out: from Python, from the command line and from Lua."""

import os
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from unittest import mock

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from support import BIN, Case, numbers

EVERY_TYPE = pa.table(
    {
        "b": [True, None],
        "i": pa.array([-(2**31), None], pa.int32()),
        "l": [2**63 - 1, None],
        "f": pa.array([0.1, None], pa.float32()),
        "d": [float("inf"), None],
        "m": pa.array([Decimal("-0.01"), None], pa.decimal128(9, 2)),
        "w": pa.array([Decimal("9" * 28 + ".25"), None], pa.decimal128(30, 2)),
        "s": ["é\0", None],
        "x": [b"\xff", None],
        "day": [date(1, 1, 1), None],
        "at": pa.array([datetime(2999, 1, 1, 0, 0, 0, 1, UTC), None], pa.timestamp("us", "UTC")),
    }
)


class Files(Case):
    def file(self, name, data, **options):
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(data), path, **options)
        return path

    def run_command(self, *arguments, **options):
        return subprocess.run(
            [BIN / "lamina", arguments[0], self.path, *arguments[1:]], capture_output=True, **options
        )


class InPython(Files):
    def test_exchanges_every_type_with_pyarrow_duckdb_and_polars(self):
        path, out = self.directory / "in.parquet", self.directory / "out.parquet"
        duck = self.enterContext(duckdb.connect(config={"autoinstall_known_extensions": False}))
        libraries = {
            "pyarrow": (lambda: pq.write_table(EVERY_TYPE, path), lambda: pq.read_table(out)),
            "spark's times": (
                lambda: pq.write_table(EVERY_TYPE, path, use_deprecated_int96_timestamps=True),
                lambda: pq.read_table(out),
            ),
            "duckdb": (
                lambda: duck.from_arrow(EVERY_TYPE).to_parquet(str(path)),
                lambda: duck.read_parquet(str(out)),
            ),
            "polars": (lambda: pl.DataFrame(EVERY_TYPE).write_parquet(path), lambda: pl.read_parquet(out)),
        }
        for name, (write, read) in libraries.items():
            with self.subTest(name):
                write()
                self.db.load(name, path)
                self.assertEqual(self.db.read(name), EVERY_TYPE)
                self.assertEqual(self.db.export(name, out), 2)
                self.assertEqual(pa.table(read()).cast(EVERY_TYPE.schema), EVERY_TYPE)

    def test_takes_every_mode_and_exports_any_version(self):
        self.db.load("t", self.file("a.parquet", {"id": [1, 2], "n": [1, 2]}), key="id")
        later = self.file("b.parquet", {"id": [2, 3], "m": [20, 30], "extra": ["x", "y"]})
        options = {"rename": {"n": "m"}, "evolve": True}
        self.assertEqual(self.db.load("t", later, mode="upsert", **options).updated, 1)
        self.assertEqual(self.db.read("t").sort_by("id")["m"].to_pylist(), [1, 20, 30])
        self.assertEqual(self.db.load("t", later, mode="sync", **options).deleted, 1)
        self.db.load("t", self.directory / "a.parquet", mode="overwrite", **options)
        self.assertEqual(self.db.read("t").to_pydict(), {"id": [1, 2], "m": [1, 2]})
        with self.refused("invalid", "allow_empty"):
            self.db.load("t", self.file("none.parquet", pa.table({"id": [1]}).slice(0, 0)), mode="sync")
        self.db.export("t", self.directory / "old.pq", version=1, columns=["n"], where={"id": 2})
        self.assertEqual(pq.read_table(self.directory / "old.pq").to_pydict(), {"n": [2]})

    def test_several_files_need_not_have_the_same_columns(self):
        files = [
            self.file(
                "a.parquet", {"n": pa.array([1], pa.int32()), "s": pa.array(["a"]).dictionary_encode()}
            ),
            self.file("b.parquet", {"x": [0.5], "n": [2**40]}),
        ]
        self.assertEqual(self.db.load("t", files).version, 1)
        self.assertEqual(self.db.read("t").to_pydict(), {"n": [1, 2**40], "s": ["a", None], "x": [None, 0.5]})
        with self.refused("invalid", "c.parquet", "Field n"):
            self.db.load("t", [*files, self.file("c.parquet", {"n": ["one"]})])

    def test_several_files_may_spell_a_column_in_another_case(self):
        files = [self.directory / name for name in ("a.parquet", "b.parquet")]
        pq.write_table(pa.table({"n": [1]}), files[0])
        pq.write_table(pa.table({"N": [2]}), files[1])
        self.db.load("t", files)
        self.assertEqual(self.db.read("t").to_pydict(), {"n": [1, 2]})

    def test_a_folder_gets_its_partition_columns(self):
        self.file("in/day=2020-01-31/zip=02139/k=7/a.parquet", {"n": [1]})
        self.file("in/day=__HIVE_DEFAULT_PARTITION__/zip=a%2Fb/k=-1/b", {"n": [2]})
        (self.directory / "in/_SUCCESS").touch()
        self.db.load("t", self.directory / "in")
        expected = {"n": [1, 2], "day": [date(2020, 1, 31), None], "zip": ["02139", "a/b"], "k": [7, -1]}
        self.assertEqual(self.db.read("t").sort_by("n").to_pydict(), expected)
        self.file("more/day=2020-01-31/zip=12345/k=07/a.parquet", {"n": [3]})
        self.db.load("t", self.directory / "more", mode="overwrite", partition=["day"])
        self.assertEqual(
            self.db.read("t", where={"n": 3}).select(["zip", "k"]).to_pylist(), [{"zip": "12345", "k": 7}]
        )
        self.assertEqual(
            self.lua('print(table.concat(db:table("t"):definition().partition_by, " "))'), "day zip k\n"
        )
        (self.directory / "in/_delta_log").mkdir()
        with self.refused("invalid", "Delta Lake"):
            self.db.load("t", self.directory / "in")

    def test_one_partition_alone_keeps_its_columns(self):
        self.db.load("t", self.file("run=1/in/k=1/day=2020-01-01/a.parquet", {"n": [1]}).parent)
        self.db.load("t", [self.file("run=2/k=2/day=2020-01-02/a.parquet", {"n": [2]})])
        self.command("load", "t", self.file("k=3/day=2020-01-03/a.parquet", {"n": [3]}))
        self.db.load("t", self.file("k=0/day=2020-01-04/a.parquet", {"n": [4]}), partition={"k": 4})
        expected = [{"n": n, "k": n, "day": date(2020, 1, n)} for n in (1, 2, 3, 4)]
        self.assertEqual(self.db.read("t").sort_by("n").to_pylist(), expected)

    def test_the_time_in_a_folder_name_is_in_the_zone_of_the_load(self):
        self.file("in/at=2020-01-01 10%3A00%3A00/a.parquet", {"n": [1]})
        self.file("in/at=2020-01-01T10%3A00%3A00Z/a.parquet", {"n": [2]})
        self.db.load("t", self.directory / "in", types={"at": "timestamp"}, timezone="Asia/Tokyo")
        self.assertEqual([time.hour for time in self.db.read("t").sort_by("n")["at"].to_pylist()], [1, 10])

    def test_keeps_a_named_index_of_pandas_and_places_times_without_a_zone(self):
        frame = pd.DataFrame({"year": [2020, 2021], "at": pd.to_datetime(["2020-01-01", "2020-07-01"])})
        frame.set_index("year").to_parquet(self.directory / "a.parquet")
        self.db.load("t", self.directory / "a.parquet", timezone="America/New_York")
        self.assertEqual(self.values("t", "year"), [2020, 2021])
        self.assertEqual([time.hour for time in self.values("t", "at")], [5, 4])

    def test_rounds_no_value_unasked(self):
        self.sql("CREATE TABLE t (n decimal(6,2), f float)")
        self.db.load("t", self.file("a.parquet", {"n": [19.99, None], "f": [0.5, float("nan")]}))
        self.db.load("t", self.file("a.parquet", {"n": [Decimal("1.2500")]}))
        for data in ({"n": [0.125]}, {"n": [Decimal("0.125")]}, {"f": [0.1234567891]}):
            with self.subTest(data), self.refused("invalid", "b.parquet", "rounded", "exact"):
                self.db.load("t", self.file("b.parquet", data))
        self.db.load("t", self.file("b.parquet", {"n": [Decimal("0.125")]}), exact=False)
        self.assertEqual(self.values("t"), [Decimal("19.99"), None, Decimal("1.25"), Decimal("0.13")])

    def test_a_failed_export_leaves_the_old_file(self):
        self.db.write("t", numbers(0, 1))
        old = self.file("out.parquet", {"old": [1]})
        with self.refused("invalid", "'nope'"):
            self.db.export("t", old, columns=["nope"])
        with self.refused("not_found", "nowhere"):
            self.db.export("t", self.directory / "nowhere/out.parquet")
        self.assertEqual(pq.read_table(old).column_names, ["old"])
        self.assertEqual(sorted(os.listdir(self.directory)), ["out.parquet", "test.db"])


class BadFiles(Files):
    def test_are_named_and_load_nothing_on_either_route(self):
        good = self.file("good.parquet", numbers(0, 3))
        whole = self.file(
            "x", numbers(0, 200_000), row_group_size=50_000, write_page_checksum=True
        ).read_bytes()
        late = len(whole) * 9 // 10
        damaged = {"cut": whole[:late], "empty": b"", "page": whole[:late] + b"\0" * 9 + whole[late + 9 :]}
        for name, content in damaged.items():
            (self.directory / f"{name}.parquet").write_bytes(content)
        self.file("nested.parquet", {"n": [1], "tags": [[timedelta(1)]]})
        self.file("nanos.parquet", {"n": [1], "at": pa.array([1], pa.timestamp("ns"))})
        duckdb.sql("SELECT INTERVAL 1 DAY AS span").to_parquet(str(self.directory / "interval.parquet"))
        causes = (
            {"interval": "column 'span'"}
            | dict.fromkeys(damaged, "damaged")
            | {"nested": "column 'tags'", "nanos": "column 'at'"}
        )
        for name, cause in causes.items():
            bad = self.directory / f"{name}.parquet"
            with self.subTest(name):
                with self.refused("invalid", bad.name, cause):
                    self.db.load("t", [good, bad])
                done = self.run_command("load", "t", good, bad, text=True)
                self.assertEqual(done.returncode, 1)
                self.assertRegex(done.stderr, f"^lamina: [^\n]*{bad.name}[^\n]*{cause}")
        self.assertEqual(self.db.version(), 0)


class ThroughAChild(Files):
    def test_the_command_line_loads_and_exports_every_type(self):
        data = pa.concat_tables([EVERY_TYPE] * 5000)
        self.command("load", "t", self.file("a.parquet", data), self.file("b.pq", EVERY_TYPE))
        piped = self.file("c", EVERY_TYPE).read_bytes()
        self.assertEqual(self.run_command("load", "t", "-", "--format=parquet", input=piped).returncode, 0)
        self.assertEqual(self.db.read("t"), pa.concat_tables([data, EVERY_TYPE, EVERY_TYPE]))
        done = self.run_command("export", "t", "--format=parquet", "--at=1")
        self.assertEqual(pq.read_table(pa.BufferReader(done.stdout)), pa.concat_tables([data, EVERY_TYPE]))

    def test_lua_loads_in_a_transaction_stages_and_exports(self):
        self.file("in/p=1/a.parquet", numbers(0, 3))
        printed = self.lua("""
            print(db:transaction(function(tx)
              tx:load("t", "in", { key = { "n", "p" }, mode = "upsert" })
              tx:load("t", "in/p=1/a.parquet", { partition = { p = "2" } })
            end).version)
            local stage = require("lamina").stage(os.getenv("DB"), "t")
            print(stage:load("in/p=1/a.parquet", { partition = { p = 3 } }))
            db:table("t"):publish(stage:finish())
            print(db:table("t"):export("out.parquet", { where = function(row) return row.n == 1 end }))
            print(select(2, pcall(db.load, db, "t", "out.parquet", { delimiter = ";" })).message)""")
        self.assertEqual(printed.splitlines()[:3], ["1", "3", "3"])
        self.assertIn("delimiter is for text", printed)
        self.assertEqual(
            pq.read_table(self.directory / "out.parquet").to_pydict(), {"n": [1] * 3, "p": [1, 2, 3]}
        )

    def test_loads_beside_a_holder(self):
        self.db.write("t", numbers(0, 1))
        with self.holder():
            self.command("load", "t", self.file("a.parquet", numbers(1, 3)))
        self.assertEqual(self.values("t"), [0, 1, 2])

    def test_without_pyarrow_the_error_says_what_to_install(self):
        path = self.file("a.parquet", numbers(0, 1))
        (self.directory / "hidden").mkdir()
        (self.directory / "hidden/pyarrow.py").write_text("raise ImportError")
        for environment in (
            {"LAMINA_PYTHON": sys.executable, "PYTHONPATH": str(self.directory / "hidden")},
            {"LAMINA_PYTHON": str(self.directory / "no-python")},
        ):
            with mock.patch.dict(os.environ, environment):
                done = self.run_command("load", "t", path, text=True)
            self.assertRegex(done.stderr, "^lamina: [^\n]*pip install pyarrow[^\n]*\n$")
