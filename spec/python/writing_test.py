"""Commits from Python."""

import os
import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from datetime import date, datetime
from decimal import Decimal
from unittest import mock

import lamina
import pyarrow as pa
from support import Case, numbers


class Writing(Case):
    def test_appends_and_overwrites(self):
        commit = self.db.write("t", numbers(0, 3))
        self.assertEqual(
            (commit.version, commit.inserted, commit.changed, commit.replayed), (1, 3, True, False)
        )
        self.assertFalse(self.db.write("t", numbers(0, 0)).changed)
        self.db.write("t", numbers(3, 4))
        self.assertEqual(self.values("t"), [0, 1, 2, 3])
        self.assertEqual(self.db.write("t", numbers(7, 8), mode="overwrite").deleted, 4)
        self.assertEqual(self.values("t"), [7])
        self.db.write("t", numbers(0, 0), mode="overwrite")
        self.assertEqual(self.values("t"), [])

    def test_overwrites_the_partitions_that_it_has_rows_for(self):
        data = pa.table({"day, or so": ["mon", "tue"], "n": [1, 2]})
        self.db.create_table("t", data.schema, partition_by="day, or so")
        self.db.write("t", data)
        self.db.write("t", pa.table({"day, or so": ["tue", "wed"], "n": [3, 4]}), mode="overwrite_partitions")
        self.assertEqual(sorted(self.values("t")), [1, 3, 4])
        with self.refused("invalid", "no partitions"):
            self.db.write("plain", data, mode="overwrite_partitions")

    def test_matches_columns_by_name(self):
        self.sql("CREATE TABLE t (a int NOT NULL, b string DEFAULT 'usual', c int)")
        self.db.write("t", pa.table({"C": [3], "a": [1]}))
        self.assertEqual(self.db.read("t").to_pylist(), [{"a": 1, "b": "usual", "c": 3}])
        for code, data, part in [
            ("invalid", pa.table({"a": [1], "d": [1]}), "'d'"),
            ("invalid", pa.table({"a": [1], "A": [1]}), "twice"),
            ("invalid", pa.table({"a\0b": [1]}), "NUL"),
            ("invalid", pa.table({}), "no named columns"),
            ("invalid", {"a": [1]}, "not Arrow data"),
            ("constraint", pa.table({"c": [1]}), "'a'"),
            ("constraint", pa.table({"a": [1, None]}), "'a'"),
        ]:
            with self.subTest(part), self.refused(code, part):
                self.db.write("t", data, mode="overwrite")
        with self.refused("invalid", "mode"):
            self.db.write("t", pa.table({"a": [1]}), mode="merge")
        self.assertEqual(self.db.version(), 2)

    def test_a_taken_key_fails_the_whole_write(self):
        self.db.create_table("t", numbers(0, 0).schema, key=["n"])
        self.db.write("t", numbers(0, 5))
        for data in (numbers(4, 9), pa.table({"n": [7, 7]})):
            with self.refused("constraint"):
                self.db.write("t", data)
        self.assertEqual(self.values("t"), [0, 1, 2, 3, 4])
        with self.refused("exists"):
            self.db.create_table("t", numbers(0, 0).schema)

    def test_a_source_that_fails_writes_nothing(self):
        def interrupted():
            yield from numbers(0, 10_000).to_batches()
            raise KeyboardInterrupt

        schema = numbers(0, 0).schema
        with self.assertRaises(KeyboardInterrupt):
            self.db.write("t", pa.RecordBatchReader.from_batches(schema, interrupted()))
        with self.assertRaisesRegex((lamina.Error, pa.ArrowException), "schema"):
            self.db.write("t", pa.RecordBatchReader.from_batches(schema, [pa.record_batch({"n": [0.5]})]))
        with self.refused("constraint"):
            self.db.write("t", pa.table({"n": [1, 1]}), key="n")
        self.assertEqual((self.db.tables(), self.db.version()), ([], 0))

    def test_upserts_and_syncs_by_key(self):
        self.db.write("t", [{"id": 1, "a": "x", "b": 1}, {"id": 2, "a": "y", "b": 2}], "upsert", "id")
        commit = self.db.write("t", [{"id": 1, "a": "X"}, {"id": 2, "b": None}, {"id": 3}], mode="upsert")
        self.assertEqual((commit.version, commit.inserted, commit.updated), (2, 1, 2))
        rows = [{"id": 1, "a": "X", "b": 1}, {"id": 2, "a": "y", "b": None}, {"id": 3, "a": None, "b": None}]
        self.assertEqual(self.db.read("t").sort_by("id").to_pylist(), rows)
        commit = self.db.write("t", rows[:2], mode="sync")
        self.assertEqual((commit.inserted, commit.updated, commit.deleted), (0, 0, 1))
        self.assertEqual(self.db.write("t", [], mode="sync").deleted, 2)
        with self.refused("invalid", "differs from the primary key"):
            self.db.write("t", rows, mode="upsert", key="a")
        with self.refused("invalid", "set the option key"):
            self.db.write("other", rows, mode="upsert")

    def test_dicts_take_defaults_and_leave_room_in_a_new_decimal(self):
        self.sql("CREATE TABLE t (a int, b string DEFAULT 'usual')")
        self.db.write("t", [{"a": 1}, {"a": 2, "b": None}, {"b": "own"}])
        self.assertEqual(self.db.read("t").to_pydict(), {"a": [1, 2, None], "b": ["usual", None, "own"]})
        self.db.write("money", [{"n": Decimal("1.50")}])
        self.db.write("money", [{"n": Decimal("0.25")}, {"n": 123456789}])
        self.assertEqual(self.values("money"), [Decimal("1.50"), Decimal("0.25"), 123456789])
        for rows in ([{"a": 1}, {"a": "x"}], [{"a": date.min}, {"a": datetime.max}], [{"a": 2**70}]):
            with self.subTest(rows), self.refused("invalid", "column 'a'"):
                self.db.write("other", rows)

    def test_evolves_the_columns_in_the_same_commit(self):
        self.sql("CREATE TABLE t (id int PRIMARY KEY, price decimal(4,2), old string)")
        data = pa.table({"id": [2**40], "price": pa.array([Decimal("0.125")]), "new": [True]})
        self.assertEqual(self.db.write("t", data, evolve=True).version, 2)
        expected = {"id": 2**40, "price": Decimal("0.125"), "old": None, "new": True}
        self.assertEqual(self.db.read("t").to_pylist(), [expected])
        self.assertEqual(self.db.read("t").schema.field("price").type, pa.decimal128(5, 3))
        self.db.write("t", data, mode="sync", evolve=True)
        self.assertEqual(self.db.read("t").column_names, ["id", "price", "new"])

    def test_a_write_that_loses_a_race_keeps_a_reader_for_its_retry(self):
        self.db.write("t", [{"n": 0, "s": "first"}], key="n")
        for rows in (3, 40_000):  # The second is more than is kept in memory.
            data = pa.table({"n": range(rows), "s": pa.repeat("x" * 500, rows)})

            def raced(data=data):
                yield from data.to_batches(10_000)
                self.db.write("t", [{"n": 0, "s": "rival"}], mode="upsert")

            self.db.write("t", pa.RecordBatchReader.from_batches(data.schema, raced()), mode="upsert")
            self.assertEqual(self.db.read("t").sort_by("n").to_pydict(), data.to_pydict())

    def test_a_job_happens_once(self):
        first = self.db.write("t", numbers(0, 3), job="nightly")
        again = self.db.write("t", numbers(0, 3), job="nightly")
        self.assertEqual(again, lamina.Commit(**vars(first) | {"replayed": True}))
        self.assertEqual(self.values("t"), [0, 1, 2])
        self.assertIsNone(self.db.find_job("weekly"))

    def test_stages_on_threads_and_publishes_once(self):
        self.db.create_table("t", numbers(0, 0).schema)
        with ThreadPoolExecutor(3) as pool:
            receipts = list(pool.map(lambda n: self.db.stage("t", numbers(n, n + 2)), [0, 2, 4]))
        self.assertEqual(self.values("t"), [])
        self.assertTrue(self.db.discard(receipts[2]))
        with self.refused("rolled_back"):
            self.db.publish("t", receipts)
        with self.refused("invalid", "not a receipt"):
            self.db.publish("t", [receipts[0], ""])
        self.assertEqual(self.db.publish("t", receipts[:2]).inserted, 4)
        self.assertTrue(self.db.publish("t", receipts[:2]).replayed)
        self.assertFalse(self.db.discard(receipts[0]))
        self.assertEqual(self.values("t"), [0, 1, 2, 3])

    def test_a_database_is_pickled_for_a_worker_also_after_use(self):
        self.db.write("t", numbers(0, 1))
        self.assertEqual(pickle.loads(pickle.dumps(self.db)).read("t"), numbers(0, 1))

    def test_discards_the_segments_of_one_job(self):
        def discarded_meanwhile():
            yield from numbers(0, 1).to_batches()
            self.db.discard_job("t", "lost")

        schema = numbers(0, 0).schema
        self.db.create_table("t", schema)
        kept = self.db.stage("t", numbers(1, 2), job="kept")
        self.db.stage("t", numbers(2, 3), job="lost")
        with self.refused("rolled_back"):
            self.db.stage("t", pa.RecordBatchReader.from_batches(schema, discarded_meanwhile()), job="lost")
        self.db.publish("t", kept)
        self.assertEqual(self.values("t"), [1])

    def test_the_tables_conflict_policy_judges_a_commit(self):
        policy = self.directory / "policies" / "conflict" / "wary.lua"
        policy.parent.mkdir(parents=True)
        policy.write_text('return function(_, theirs) return false, "not after " .. theirs.kind end')
        self.enterContext(mock.patch.dict(os.environ, LAMINA_POLICY_PATH=str(policy.parents[1])))
        self.sql("CREATE TABLE t (n bigint) TBLPROPERTIES ('conflict.policy' = 'wary')")

        def altered_meanwhile():
            yield from numbers(0, 3).to_batches()
            self.sql("ALTER TABLE t ADD COLUMN m int")

        with self.refused("schema_conflict", "not after add"):
            self.db.write("t", pa.RecordBatchReader.from_batches(numbers(0, 0).schema, altered_meanwhile()))
        self.assertEqual(self.values("t"), [])

    def test_writes_beside_a_holder(self):
        self.db.write("t", numbers(0, 1))
        with self.holder() as run, ThreadPoolExecutor(3) as pool:
            commits = list(pool.map(lambda n: self.db.write("t", numbers(n, n + 1)), [1, 2, 3]))
            run('assert(db:table("t"):count() == 4)')
        self.assertEqual(sorted(commit.version for commit in commits), [2, 3, 4])

    def test_makes_every_write_beside_a_holder_and_goes_on_after_it(self):
        with self.holder():
            self.db.write("t", [{"n": 1, "s": "a"}], key="n")
            with self.db.transaction() as tx:
                tx.write("t", [{"n": 1, "s": "b", "more": 1}], mode="upsert", evolve=True)
        self.db.execute("UPDATE t SET more = more + 1")
        self.assertEqual(self.db.read("t").to_pylist(), [{"n": 1, "s": "b", "more": 2}])

    def test_text_stays_text(self):
        table, text = '--help"; DROP TABLE t; --', "--job=x '$(exit 1)' \"q\"; é"
        self.path = self.directory / "-a b;'c.db"
        with chdir(self.directory):
            self.db = self.enterContext(lamina.Database(self.path.name))
        for message in (text, "", "--"):
            self.db.write(table, pa.table({text: [1]}), message=message, job=text + message)
        self.assertEqual(self.db.tables(), [table])
        self.assertEqual(self.values(table, text), [1, 1, 1])
        self.assertEqual(self.db.find_job(text * 2).version, 1)
        self.assertIn(text, self.command("log"))
