"""The Spark data source."""

import gc
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
from lamina.spark import LaminaDataSource
from pyspark import TaskContext
from spark_support import SparkCase
from support import numbers


def flaky_source(failing_attempts):
    """A source whose last task loses its receipt after staging, as when an executor dies just then."""

    class Flaky(LaminaDataSource):
        @classmethod
        def name(cls):
            return f"flaky{failing_attempts}"

        def writer(self, schema, overwrite):
            plain = super().writer(schema, overwrite)

            class Writer(type(plain)):
                def write(self, iterator):
                    staged, task = super().write(iterator), TaskContext.get()
                    if task.partitionId() == 3 and task.attemptNumber() < failing_attempts:
                        open(f"{self.target.path}.failed", "w").close()
                        raise RuntimeError("the receipt is lost")
                    return staged

            return Writer(**vars(plain))

    return Flaky


class Source(SparkCase):
    def range(self, end):
        return self.spark.range(0, end, numPartitions=4).toDF("n")

    def test_writes_the_real_flights_from_four_tasks_and_reads_them_back(self):
        flights = self.real_flights()
        frame = self.spark.createDataFrame(flights).repartition(4)
        self.save(frame, "flights")
        first = self.db.version()
        self.assertEqual(first, 2)
        self.assertEqual(self.db.read("flights", columns=[]).num_rows, 336_776)
        self.command("tag", "all")
        self.sql("DELETE FROM flights WHERE origin = 'JFK'")

        def read(**options):
            return self.load("flights", splits=4, **options).toArrow().cast(flights.schema)

        self.assert_same_rows(read(), flights.filter(pc.field("origin") != "JFK"))
        self.assert_same_rows(read(version=first), flights)
        self.assertEqual(self.load("flights", tag="all").count(), flights.num_rows)

    def test_every_type_goes_both_ways(self):
        values = [True, 2**63 - 1, 0.1, Decimal("-1.25"), "é", b"\xff", date(1969, 12, 31)]
        values.append(datetime(2013, 1, 31, 12, 0, 0, 1, tzinfo=UTC))
        columns = {f"c{index}": [value, None] for index, value in enumerate(values)}
        data = pa.table(columns | {"i": pa.array([1, 2], "int32"), "f": pa.array([0.5, None], "float32")})
        self.db.write("t", data)
        self.save(self.load("t"), "copy")
        self.assertEqual(self.db.read("copy"), data)

    def test_a_data_frame_stays_at_its_version(self):
        self.db.write("t", pa.table({"n": range(10), "other": range(10)}))
        frame = self.load("t", columns="n", where='{"n": {"lt": 3}}', splits=2)
        self.sql("DELETE FROM t WHERE n = 1")
        self.assertEqual([tuple(row) for row in frame.collect()], [(0,), (1,), (2,)])

    def test_a_data_frame_with_a_schema_keeps_the_version_of_its_load_from_being_dropped(self):
        self.db.write("t", numbers(0, 3))
        reader = self.spark.read.format("lamina").schema("n bigint").option("table", "t")
        frame = reader.load(self.path.as_uri()).filter("n > 0")
        self.sql("DELETE FROM t; ALTER TABLE t SET TBLPROPERTIES ('retention.policy' = 'unreferenced')")
        gc.collect()
        self.spark._jvm.System.gc()
        later = reader.load(str(self.path))
        self.command("clean")
        self.assertEqual([row.n for row in frame.collect()], [1, 2])
        self.assertEqual(later.collect(), [])

    def test_the_sessions_setting_decides_what_an_overwrite_replaces(self):
        self.sql("CREATE TABLE t (n bigint) PARTITIONED BY (p int); INSERT INTO t VALUES (-1, 1), (-2, 2)")
        self.spark.conf.set("spark.sql.sources.partitionOverwriteMode", "DYNAMIC")
        self.addCleanup(self.spark.conf.unset, "spark.sql.sources.partitionOverwriteMode")
        frame = self.range(1).selectExpr("n", "2 AS p").coalesce(1)
        self.save(frame, "t", "overwrite")
        self.save(frame.limit(0), "t", "overwrite")
        self.assertEqual(sorted(self.values("t")), [-1, 0])
        self.save(frame, "t", "overwrite", partitionOverwriteMode="static")
        self.assertEqual(self.values("t"), [0])

    def test_upserts_from_several_tasks_as_one_commit(self):
        self.db.write("t", [{"n": 1, "a": "old", "b": "kept"}, {"n": 9, "a": "other", "b": None}], key="n")
        writer = self.range(4).selectExpr("n", "'new' AS a").write.format("lamina").mode("append")
        writer.options(table="t", mode="upsert").save(str(self.path))
        self.assertEqual(self.db.version(), 2)
        rows = self.db.read("t").sort_by("n").to_pydict()
        self.assertEqual(rows["a"], ["new"] * 4 + ["other"])
        self.assertEqual(rows["b"], [None, "kept", None, None, None])
        self.assertEqual(list(self.path.glob("spark-*")), [])

    def test_exchanges_parquet(self):
        frame = self.spark.sql("""
            SELECT id, CAST(id / 4 AS decimal(30,2)) AS amount, DATE'2020-02-29' + CAST(id AS int) AS day,
                TIMESTAMP'2999-01-01 00:00:00.000001Z' AS far, concat('a b/', id % 2) AS part
            FROM range(6)""")
        frame.write.partitionBy("part").parquet(str(self.directory / "in"))
        self.command("load", "t", self.directory / "in")
        self.db.export("t", self.directory / "out.parquet")
        back = self.spark.read.parquet(str(self.directory / "out.parquet"))
        self.assertEqual(back.dtypes, frame.dtypes)
        self.assertEqual(sorted(back.collect()), sorted(frame.collect()))

    def test_a_retried_task_adds_no_row_twice(self):
        self.spark.dataSource.register(flaky_source(1))
        self.save(self.range(100), "t", source="flaky1")
        self.assertTrue(self.path.with_suffix(".db.failed").exists())
        self.assertEqual(self.db.read("t"), numbers(0, 100))
        self.assertEqual(self.staged_files(), [])

    def test_an_abort_removes_every_segment(self):
        self.db.write("t", numbers(0, 1))
        self.spark.dataSource.register(flaky_source(9))
        with self.assertRaisesRegex(Exception, "the receipt is lost"):
            self.save(self.range(100), "t", "overwrite", source="flaky9")
        self.assertEqual(self.values("t"), [0])
        self.assertEqual(self.staged_files(), [])

    def test_a_refused_commit_leaves_nothing(self):
        with self.assertRaisesRegex(Exception, "n = 0"):
            self.save(self.range(4).selectExpr("0 AS n"), "t", key="n")
        self.assertEqual(self.db.tables(), [])
        self.assertEqual(self.staged_files(), [])

    def test_a_commit_policy_judges_its_writes(self):
        self.db.execute(
            "CREATE TABLE t (id bigint PRIMARY KEY) TBLPROPERTIES ('commit.policy' = 'append_only');"
            "INSERT INTO t VALUES (7)"
        )
        writer = self.spark.range(2).write.format("lamina").option("table", "t")
        for mode, options in [("overwrite", {}), ("append", {"mode": "sync"})]:
            with self.assertRaisesRegex(Exception, "t is append-only"):
                writer.mode(mode).options(**options).save(str(self.path))
        self.assertEqual([{"id": 7}], self.db.read("t").to_pylist())

    def test_overwrites_beside_a_holder_and_does_a_job_once(self):
        self.sql("CREATE TABLE t (n bigint) PARTITIONED BY (p int); INSERT INTO t VALUES (-1, 1), (-2, 2)")
        with self.holder():
            options = {"partitionOverwriteMode": "dynamic", "job": "fix"}
            for end in (2, 3):
                self.save(self.range(end).selectExpr("n", "2 AS p"), "t", "overwrite", **options)
                self.assertEqual(sorted(self.values("t")), [-1, 0, 1])
            self.save(self.range(0), "t", "overwrite")
            self.assertEqual(self.values("t"), [])

    def test_refuses_wrong_options_and_columns(self):
        self.db.write("t", numbers(0, 1))
        with self.assertRaisesRegex(Exception, "unknown option 'versionasof'"):
            self.load("t", versionAsOf=1)
        with self.assertRaisesRegex(Exception, "column 'id'"):
            self.save(self.spark.range(1), "t")
