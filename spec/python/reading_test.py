"""Reading versions, filters and splits, into pyarrow and what reads Arrow."""

import gc
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import duckdb
import lamina
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from support import Case, numbers


class Reading(Case):
    def test_reads_by_number_time_and_tag(self):
        first = self.db.write("t", numbers(0, 2))
        self.command("tag", "early")
        self.sql("ALTER TABLE t RENAME COLUMN n TO m; INSERT INTO t VALUES (2)")
        self.assertEqual(self.values("t", "m"), [0, 1, 2])
        self.assertEqual(self.db.tags(), {"early": first.version})
        for point in [
            {"version": first.version},
            {"tag": "early"},
            {"time": first.time},
            {"time": first.time.replace(tzinfo=None)},
            {"time": first.time.isoformat()},
        ]:
            self.assertEqual(self.db.read("t", **point), numbers(0, 2))
        with self.refused("not_found", "did not exist yet"):
            self.db.read("t", time=first.time - timedelta(microseconds=1))

    def test_reads_old_rows_under_the_columns_of_now(self):
        self.db.write("t", pa.table({"n": pa.array([1, None], pa.int32())}))
        self.sql("ALTER TABLE t ALTER COLUMN n TYPE string; ALTER TABLE t ADD COLUMN x double DEFAULT 0.5")
        self.assertEqual(self.db.read("t").to_pydict(), {"n": ["1", None], "x": [0.5, 0.5]})
        self.assertEqual(
            self.db.read("t", columns=["version__id", "ROW__ID"]).to_pydict(),
            {"VERSION__ID": [1, 1], "ROW__ID": [1, 2]},
        )
        self.assertEqual(self.db.read("t", columns=[]).shape, (2, 0))

    def test_filters_in_the_engine(self):
        self.sql("""
            CREATE TABLE t (n bigint, s string, price decimal(5,2), day date, at timestamp, ok boolean);
            INSERT INTO t VALUES (1, 'a', '1.10', '2020-01-01', '2020-01-01 10:00:00', TRUE),
                (2, 'b', '2.20', '2020-01-02', '2020-01-01 11:00:00', FALSE),
                (3, NULL, NULL, NULL, NULL, NULL)""")
        for where, expected in [
            ({"n": {"gt": 1, "le": 2.5}}, [2]),
            ({"n": {"ne": Decimal("2.00")}}, [1, 3]),
            ({"s": None}, [3]),
            ({"s": {"is_null": False}, "ok": False}, [2]),
            ({"s": {"any_of": ["a", None, "x" * 99]}}, [1, 3]),
            ({"s": {"any_of": []}}, []),
            ({"price": Decimal("1.1")}, [1]),
            ({"price": {"lt": Decimal("1.1000000000000000000000000000000001")}}, [1]),
            ({"day": {"ge": date(2020, 1, 2)}}, [2]),
            ({"at": {"lt": datetime(2020, 1, 1, 11, tzinfo=UTC)}}, [1]),
        ]:
            with self.subTest(where), self.db.scan("t", where=where) as scan:
                self.assertEqual(scan.read()["n"].to_pylist(), expected)
                self.assertEqual(scan.count(), len(expected))

    def test_refuses_wrong_arguments(self):
        with self.refused("not_found"):
            self.db.read("t")
        self.assertFalse(self.path.exists())
        self.db.write("t", numbers(0, 2))
        for code, options, part in [
            ("not_found", {"version": 99}, "99"),
            ("not_found", {"tag": "nope"}, "nope"),
            ("invalid", {"version": 2**64 + 2}, "version"),
            ("invalid", {"version": -1}, "version"),
            ("invalid", {"version": 1, "tag": "a"}, "only one"),
            ("invalid", {"time": "yesterday"}, "yesterday"),
            ("invalid", {"columns": ["m"]}, "'m'"),
            ("invalid", {"columns": ["n\0m"]}, "zero byte"),
            ("invalid", {"where": "n = 1"}, "dict"),
            ("invalid", {"where": {"n": 2**64}}, "column 'n'"),
            ("invalid", {"where": {"n": {}}}, "column 'n'"),
            ("invalid", {"where": {"n": {"like": 1}}}, "like"),
            ("invalid", {"where": {"n": [1]}}, "list"),
            ("invalid", {"where": {"n": "one"}}, "column 'n'"),
        ]:
            with self.subTest(options), self.refused(code, part):
                self.db.read("t", **options)
        with self.db.scan("t") as scan, self.refused("invalid", "split"):
            scan.reader(2, 2)
        with self.refused("closed"):
            scan.read()
        self.db.close()
        with self.refused("closed"):
            self.db.read("t")

    def test_a_scan_and_its_readers_keep_their_version_from_a_holder(self):
        version = self.db.write("t", numbers(0, 20_000)).version
        drop = f'db:table("t"):expire {{ {version} }}; db:compact()'
        with self.holder() as run:
            scan = self.db.scan("t")
            run('db:table("t"):overwrite { n = -1 }; ' + drop)
            self.assertEqual(self.values("t"), [-1])
            reader = scan.reader()
            scan.close()
            run(drop)
            self.assertEqual(self.db.read("t", version=version).num_rows, 20_000)
            rows = reader.read_all()
            del reader
            gc.collect()
            run(drop)
            with self.refused("expired"):
                self.db.read("t", version=version)
        self.assertEqual(rows, numbers(0, 20_000))

    def test_splits_agree_across_a_merge(self):
        for first in range(0, 30_000, 10_000):
            self.db.write("t", numbers(first, first + 10_000))
        with self.holder() as run:
            run('t = db:table("t"); t:delete { where = { n = { lt = 6000 } } }')
            run("t:update { set = { n = 7000 }, where = { n = 7000 } }")
            with self.db.scan("t") as scan:
                before = [scan.reader(split, 4).read_all() for split in range(4)]
                run("t:insert { n = -1 }; db:compact(); assert(#t:parts() < 3)")
                for split, rows in enumerate(before):
                    self.assert_same_rows(rows, numbers(6000 * (split + 1), 6000 * (split + 2)))
                    self.assert_same_rows(scan.reader(split, 4).read_all(), rows)

    def test_takes_a_file_uri_and_refuses_any_other(self):
        self.path = self.directory / "a b.db"
        for uri in (self.path.as_uri(), f"file:{self.path}", f"file://localhost{self.path}"):
            with lamina.Database(uri) as db:
                self.assertEqual(db.path, str(self.path))
        for uri in ("s3://bucket/a.db", "file://elsewhere/a.db", "dbfs:/a.db"):
            with self.refused("invalid", uri):
                lamina.Database(uri)

    def test_threads_share_a_scan(self):
        self.db.write("t", numbers(0, 50_000))
        with self.db.scan("t", where={"n": {"ge": 100}}) as scan, ThreadPoolExecutor(4) as pool:
            shares = pool.map(lambda split: scan.reader(split, 23).read_all(), range(23))
            self.assertEqual(pa.concat_tables(shares), numbers(100, 50_000))


class Libraries(Case):
    def test_duckdb_queries_an_old_version(self):
        old = self.db.write("t", numbers(0, 20_000)).version
        self.sql("DELETE FROM t WHERE n >= 10")
        with duckdb.connect() as connection:
            connection.register("old", self.db.scan("t", version=old))
            connection.register("new", self.db.scan("t"))
            gone = "SELECT count(*), min(n), (SELECT max(n) FROM old) FROM old ANTI JOIN new USING (n)"
            self.assertEqual(connection.sql(gone).fetchall(), [(19_990, 10, 19_999)])
            self.db.write("odd", connection.sql("SELECT n FROM new WHERE n % 2 = 1 ORDER BY n"))
        self.assertEqual(self.values("odd"), [1, 3, 5, 7, 9])

    def test_duckdb_queries_an_old_version_of_the_real_flights(self):
        flights = self.real_flights()
        old = self.db.write("flights", flights).version
        self.sql("DELETE FROM flights WHERE origin = 'JFK'")
        query = "SELECT origin, count(*), sum(dep_delay), count(tailnum) FROM {} GROUP BY 1 ORDER BY 1"
        with duckdb.connect() as connection, self.db.scan("flights", version=old) as scan:
            connection.register("stored", scan)
            connection.register("file", flights)
            answer = connection.sql(query.format("stored")).fetchall()
            self.assertEqual(answer, connection.sql(query.format("file")).fetchall())
            self.assertEqual(answer[1][:2], ("JFK", 111_279))
            self.assertTrue(scan.read().equals(flights))
        self.assertTrue(self.db.read("flights").equals(flights.filter(pc.field("origin") != "JFK")))

    def test_pandas_goes_both_ways(self):
        frame = pd.DataFrame(
            {
                "n": [1.0, None, 3.0, 4.0],
                "kind": pd.Categorical(["a", "b", "a", "a"]),
                "at": pd.date_range("2020-01-01", periods=4, tz="UTC", unit="ns"),
            }
        )
        self.db.write("t", frame.iloc[[3, 1, 0]])
        read = self.db.read("t").to_pandas()
        expected = frame.iloc[[3, 1, 0]].reset_index(drop=True).astype(read.dtypes)
        pd.testing.assert_frame_equal(read, expected)
        self.db.write("t", frame.set_index("kind"), mode="overwrite")
        self.assertEqual(self.values("t", "kind"), ["a", "b", "a", "a"])

    def test_a_named_index_of_pandas_is_a_column_however_it_is_spaced(self):
        for number, years in enumerate([[2020, 2021, 2022], [2030, 2020, 2010], [1, 2, 4], [7], []]):
            frame = pd.DataFrame({"year": pd.Series(years, dtype="int64"), "n": range(len(years))})
            indexed = frame.set_index("year")
            for form, data in enumerate(
                [
                    indexed,
                    pa.Table.from_pandas(indexed, preserve_index=True).to_reader(max_chunksize=2),
                    frame.set_index("year", drop=False),
                    frame.set_index(["year", "n"]),
                ]
            ):
                with self.subTest(years=years, form=form):
                    self.db.write(f"t{number}_{form}", data)
                    self.assertEqual(self.db.read(f"t{number}_{form}").to_pydict(), frame.to_dict("list"))

    def test_refuses_what_pandas_means_by_other_values_than_it_stores(self):
        months = pd.period_range("2020-01", periods=3, freq="M")
        years = pd.DataFrame({"year": [1, 2, 3], "n": 0}).set_index("year")
        for data, part in [
            (pd.DataFrame({"m": months}), "column 'm'.*to_timestamp"),
            (pd.DataFrame({"m": pd.Categorical(months)}), "column 'm'"),
            (pd.DataFrame({"n": 0}, index=months.rename("m")), "column 'm'"),
            (pd.DataFrame({"m": pd.interval_range(0, 3)}), "column 'm'.*interval"),
            (pd.DataFrame({"n": 0}, index=months.to_timestamp()), "rename_axis"),
            (pa.Table.from_pandas(years).slice(1), "index 'year'"),
            (pa.Table.from_pandas(years).sort_by([("n", "descending")]), "index 'year'"),
            (years.assign(year=[3, 2, 1]), "index 'year'.*differs"),
            (years.iloc[[0, 2, 1]].assign(year=0), "index 'year'.*differs"),
        ]:
            with self.subTest(part), self.assertRaisesRegex(lamina.Error, part):
                self.db.write("t", data)

    def test_polars_goes_both_ways(self):
        frame = pl.DataFrame({"n": [1, None], "s": ["a text that is not short", None], "day": [date.max] * 2})
        self.db.write("t", frame)
        self.assertTrue(pl.DataFrame(self.db.scan("t")).equals(frame))
