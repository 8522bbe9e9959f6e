"""The columns and filters of DuckDB and Polars reach the engine, and change no answer."""

import math
import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
from support import Case

NOON = datetime(2020, 1, 1, 12, tzinfo=UTC)

# Each column's type, its values, and literals of SQL to compare it with.
COLUMNS = {
    "i": (pa.int32(), [-5, 0, 1, 2, 7], ["0", "2", "1.5", "3000000000"]),
    "big one": (pa.int64(), [-(2**63), 2**53, 2**53 + 1], ["9007199254740993", "0"]),
    "f": (pa.float32(), [0.1, 0.5, -0.0, math.nan], ["0.1", "0.1::float", "0"]),
    "d": (pa.float64(), [0.1, -0.0, math.inf, math.nan], ["0.1", "0", "'inf'::double"]),
    "m": (pa.decimal128(9, 2), [Decimal("1.10"), Decimal("-2")], ["1.1", "1.105", "-2"]),
    "w": (pa.decimal128(30, 2), [Decimal("1e25"), Decimal("0.01")], ["0.01", "1"]),
    "s": (pa.string(), ["", "a", "A", "é", "it's"], ["'a'", "''", "'it''s'", "'z'"]),
    "b": (pa.bool_(), [True, False], ["TRUE", "FALSE"]),
    "day": (pa.date32(), [date(2020, 1, 1), date.max], ["DATE '2020-01-01'", "DATE '1999-01-01'"]),
    "at": (
        pa.timestamp("us", "UTC"),
        [NOON, NOON.replace(hour=13)],
        ["TIMESTAMPTZ '2020-01-01 14:00:00+02'"],
    ),
}


class Pushdown(Case):
    def setUp(self):
        super().setUp()
        self.random = random.Random(os.environ.get("LAMINA_SEED"))
        self.duck = self.enterContext(duckdb.connect(config={"autoinstall_known_extensions": False}))

    def write_mixed(self):
        columns = {
            name: pa.array(self.random.choices([None, *values], k=200), arrow)
            for name, (arrow, values, _) in COLUMNS.items()
        }
        data = pa.table({"id": range(200)} | columns)
        self.db.write("t", data)
        return data

    def sql_condition(self, depth):
        if depth > 0:
            left, right = self.sql_condition(depth - 1), self.sql_condition(self.random.randrange(depth))
            return f"({left} {self.random.choice(['AND', 'AND', 'OR', 'AND NOT'])} {right})"
        name = self.random.choice(list(COLUMNS))
        one, two = self.random.choices(COLUMNS[name][2], k=2)
        tests = [f"{sign} {one}" for sign in ("=", "<>", "<", "<=", ">", ">=")]
        tests += [
            "IS NULL",
            "IS NOT NULL",
            f"IN ({one}, {two})",
            f"IN ({one}, NULL)",
            f"BETWEEN {one} AND {two}",
        ]
        tests += ["= 'nan'::float", "< 'nan'::float", "IN (0, 'nan'::float)"] if name in "fd" else []
        if name == "at":  # DuckDB needs pytz to hand over a list of times.
            tests = [test for test in tests if not test.startswith("IN")]
        return f'"{name}" {self.random.choice(tests)}'

    def test_duckdb_gets_the_answers_of_its_own_table(self):
        self.duck.from_arrow(self.write_mixed()).create("own")
        self.duck.register("stored", self.db.dataset("t"))
        for depth in [0] * 150 + [1] * 60 + [2] * 30:
            query = f"SELECT id, s FROM {{}} WHERE {self.sql_condition(depth)} ORDER BY id"
            with self.subTest(query):
                self.assertEqual(
                    *(self.duck.sql(query.format(name)).fetchall() for name in ("stored", "own"))
                )
        join = "SELECT count(*) FROM {0} a JOIN {0} b ON a.id = b.i AND a.d >= b.d"
        self.assertEqual(*(self.duck.sql(join.format(name)).fetchall() for name in ("stored", "own")))

    def test_duckdb_finds_both_zeros_and_no_null_below_nan(self):
        self.db.write("t", pa.table({"id": [1, 2, 3, 4], "x": [-0.0, 0.0, math.nan, None], "y": [0.5] * 4}))
        self.duck.register("t", dataset := self.db.dataset("t"))
        for condition in ("x <= 'nan'", "x IN (0, 'nan'::double)", "id > 0 AND x <= 'nan'"):
            self.assertEqual(
                self.duck.sql(f"SELECT id FROM t WHERE {condition}").fetchall(), [(1,), (2,), (3,)]
            )
        with self.assertRaisesRegex(duckdb.Error, "IS NOT NULL"):
            self.duck.sql("FROM t WHERE y <= 'nan'").fetchall()
        for skips, count in [(True, 2), (False, 3)]:
            listed = pc.is_in(pc.field("x"), value_set=pa.array([0.0, None]), skip_nulls=skips)
            self.assertEqual(dataset.count_rows(listed), count)

    def test_duckdb_finds_the_first_rows_with_nulls_first_and_still_tests_for_null(self):
        self.duck.from_arrow(self.write_mixed()).create("own")
        self.duck.register("stored", self.db.dataset("t"))
        for name in map('"{}"'.format, COLUMNS):
            for rest in (
                f"ORDER BY {name} NULLS FIRST, id LIMIT 150",
                f"WHERE i > 0 ORDER BY {name} DESC NULLS FIRST, id LIMIT 60",
                f"WHERE {name} IS NULL ORDER BY {name} NULLS FIRST, id LIMIT 150",
                f"WHERE {name} IS NULL AND id > 9 ORDER BY id",
                f"WHERE {name} IS NOT DISTINCT FROM NULL ORDER BY id",
                f"WHERE NOT ({name} IS NOT NULL) OR FALSE ORDER BY id",
                f"SEMI JOIN (SELECT {name} x FROM own WHERE x IS NULL) ON {name} IS NOT DISTINCT FROM x",
            ):
                with self.subTest(rest):
                    query = "SELECT id FROM {} t " + rest
                    answers = [self.duck.sql(query.format(t)).fetchall() for t in ("stored", "own")]
                    self.assertEqual(*map(sorted, answers))

    def polars_condition(self):
        name = self.random.choice(list(COLUMNS))
        column, (one, two) = pl.col(name), self.random.choices(COLUMNS[name][1], k=2)
        tests = [
            column == one,
            column != one,
            column < one,
            column <= one,
            column > one,
            pl.lit(one) >= column,
        ]
        tests += [column.is_null(), column.is_not_null(), ~(column == one), column.eq_missing(one)]
        tests += [column.is_between(pl.lit(one), pl.lit(two), closed="left"), pl.col("i") > 1.5]
        return self.random.choice([*tests, pl.col("s").is_in(["a", None]), pl.col("i").is_in([0, 7])])

    def test_polars_gets_the_answers_of_its_own_frame(self):
        own, stored = pl.DataFrame(self.write_mixed()).lazy(), self.db.scan_polars("t")
        for _ in range(150):
            first, second = self.polars_condition(), self.polars_condition()
            condition = self.random.choice([first, first & second, first | second])
            with self.subTest(str(condition)):
                ids = [
                    frame.filter(condition).select("id").collect()["id"].to_list() for frame in (stored, own)
                ]
                self.assertEqual(*ids)
        for query in (
            lambda frame: frame,
            lambda frame: frame.select(pl.len()),
            lambda frame: frame.head(50).filter(pl.col("i") > 0).select("s", "id"),
            lambda frame: frame.filter(pl.col("i") > 0).head(5),
        ):
            self.assertTrue(query(stored).collect().equals(query(own).collect()))

    def test_a_selective_filter_skips_blocks_at_any_version(self):
        days = pa.array([n // 1000 for n in range(100_000)], pa.int32()).cast(pa.date32())
        old = self.db.write("t", pa.table({"n": range(100_000), "day": days})).version
        self.db.write("t", [], mode="overwrite")
        self.duck.register("t", dataset := self.db.dataset("t", version=old))
        lazy, n = self.db.scan_polars("t", version=old), pl.col("n")
        for rows, count in [
            (10, lambda: len(self.duck.sql("FROM t WHERE n BETWEEN 50 AND 59").fetchall())),
            (2, lambda: len(self.duck.sql("SELECT day FROM t WHERE n IN (5, 9000)").fetchall())),
            (500, lambda: len(self.duck.sql("FROM t WHERE day = '1970-01-03' AND n % 2 = 0").fetchall())),
            (2, lambda: dataset.count_rows((pc.field("n") < 4) & (pc.field("n") * 2 > 2))),
            (10, lambda: lazy.filter(n.is_between(50, 59)).collect().height),
            (2, lambda: lazy.filter(n.is_in([5, 9000])).select("day").collect().height),
            (500, lambda: lazy.filter(pl.col("day") == date(1970, 1, 3), n % 2 == 0).collect().height),
        ]:
            skipped = self.db.stats()["blocks_skipped"]
            self.assertEqual(count(), rows)
            self.assertGreaterEqual(self.db.stats()["blocks_skipped"] - skipped, 11)

    def test_pyarrow_refuses_the_dataset_where_it_needs_one_of_its_own(self):
        self.db.write("t", [{"n": 1}])
        with self.db.dataset("t") as dataset, self.assertRaises(TypeError):
            pyarrow.dataset.Scanner.from_dataset(dataset)
