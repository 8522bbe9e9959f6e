"""What applications ask of their tables, and the options of Lua's calls, from Python."""

import select
from datetime import UTC, date, datetime
from decimal import Decimal

import lamina
import pyarrow as pa
from support import Case, numbers


class Parameters(Case):
    def test_a_decimal_is_a_number_also_by_name(self):
        self.db.write("t", [{"m": Decimal("1.50")}])
        given = {"m": Decimal("1.50")}
        self.assertEqual(self.db.execute("UPDATE t SET m = m + :m WHERE m = :m", given).updated, 1)
        rows = self.db.sql("SELECT m, :m AS given, '?' AS mark FROM t", given)
        self.assertEqual(rows.to_pylist(), [{"m": Decimal(3), "given": Decimal("1.5"), "mark": "?"}])

    def test_a_dict_or_a_list_is_a_value_only_for_json(self):
        self.db.execute("CREATE TABLE t (doc json)")
        self.db.execute("INSERT INTO t VALUES (?)", {"b": Decimal("1.10"), "a": None})
        self.db.execute("INSERT INTO t VALUES (?), (?)", {}, [1, [2]])
        self.db.execute("INSERT INTO t VALUES (:doc)", {"doc": {"doc": 1}})
        self.db.execute("INSERT INTO t VALUES (:doc)", [])
        self.assertEqual(self.values("t", "doc"), ['{"b":1.10,"a":null}', "{}", "[1,[2]]", '{"doc":1}', "[]"])
        with self.refused("invalid", "parameter"):
            self.db.sql("SELECT * FROM t WHERE doc = ?", [5])
        with self.refused("invalid", "JSON"):
            self.db.execute("INSERT INTO t VALUES (?)", [object()])


class Returning(Case):
    def setUp(self):
        super().setUp()
        self.db.execute("CREATE TABLE t (id bigint PRIMARY KEY AUTOINCREMENT, n bigint, doc json)")

    def test_json_comes_back_as_it_is_stored(self):
        text = '{"z": 1.10, "a": 123456789012345678901234}'
        for clause in ("doc", "doc, id + 1"):
            insert = "INSERT INTO t (doc) VALUES (?) RETURNING " + clause
            self.assertEqual(self.db.sql(insert, text)["doc"].to_pylist(), [text])
            self.assertEqual(self.db.execute(insert, text).returned["doc"].to_pylist(), [text])
        self.assertEqual(self.db.write("t", [{"doc": text}], returning="doc").returned[0].to_pylist(), [text])

    def test_a_write_gives_its_automatic_ids(self):
        returned = self.db.write("t", numbers(0, 20_000), returning=["N", "id"], job="once").returned
        self.assertEqual(returned.to_pydict(), self.db.read("t", columns=["n", "id"]).to_pydict())
        self.assertIsNone(self.db.write("t", numbers(0, 1), returning="id", job="once").returned)
        with self.db.transaction() as tx:
            upserted = tx.write("t", [{"id": 2, "doc": [1]}], "upsert", returning=["n", "doc"])
            self.assertEqual(upserted.returned.to_pylist(), [{"n": 1, "doc": "[1]"}])
            self.assertIsNone(tx.write("t", [{"n": -1}]).returned)
            deleted = tx.execute("DELETE FROM t WHERE n = 5 RETURNING id")
            self.assertEqual(deleted.returned.to_pylist(), [{"id": 6}])
        none = self.db.execute("DELETE FROM t WHERE n = 5 RETURNING id").returned
        self.assertEqual((none.num_rows, none.schema.types), (0, [pa.int64()]))

    def test_a_wrong_column_writes_nothing(self):
        with self.refused("invalid", "nope"):
            self.db.write("t", [{"n": 1}], returning="nope")
        self.assertEqual(self.values("t"), [])


class Order(Case):
    def test_pages_have_every_row_once_at_any_version(self):
        days = [date(2020, 1, 2), None, date(2020, 1, 1), date(2020, 1, 2), None, date(2020, 1, 3)]
        old = self.db.write("t", pa.table({"n": range(6), "day": days}), key="n").version
        self.db.execute("DELETE FROM t WHERE n = 0; CREATE INDEX ON t (day)")
        for version, expected in [(old, [5, 3, 0, 2, 4, 1]), (None, [5, 3, 2, 4, 1])]:
            options, rows = {"version": version, "order_by": [("day", "desc")]}, []
            while page := self.db.read("t", after=rows[-1] if rows else None, limit=1, **options).to_pylist():
                rows += page
            self.assertEqual([row["n"] for row in rows], expected)
            self.assertEqual(self.db.read("t", **options).to_pylist(), rows)
        self.assertEqual(self.values("t", order_by="day", where={"n": {"gt": 1}}, limit=2), [4, 2])
        self.assertEqual(self.values("t", "ROW__ID", limit=2), self.values("t", "ROW__ID")[:2])
        self.assertEqual(self.db.read("t", limit=0), self.db.read("t").slice(0, 0))
        with self.refused("invalid", "nope"):
            self.db.read("t", order_by="nope")

    def test_a_transaction_orders_its_own_writes_too(self):
        self.db.write("t", [{"n": 2, "s": "a"}, {"n": 4, "s": "b"}], key="n")
        with self.db.transaction() as tx:
            tx.write("t", [{"n": 3, "s": "c"}, {"n": 2, "s": "d"}, {"n": 1, "s": "e"}], "upsert")
            self.assertEqual(tx.read("t", order_by="n")["s"].to_pylist(), list("edcb"))
            self.assertEqual(tx.read("t", after={"n": 1}, limit=2)["s"].to_pylist(), list("dc"))


class Options(Case):
    def test_a_notifier_is_readable_after_the_commit_of_another_process(self):
        self.db.write("t", numbers(0, 1))
        with self.db.notifier() as notifier:
            self.assertEqual(select.select([notifier], [], [], 0)[0], [])
            self.sql("INSERT INTO t VALUES (1)")
            self.assertEqual(select.select([notifier], [], [], 60)[0], [notifier])
            notifier.clear()
            self.assertEqual(select.select([notifier], [], [], 0)[0], [])
        with self.refused("closed"):
            notifier.fd()

    def test_progress_is_reported_and_can_cancel(self):
        def cancel(_report):
            raise ZeroDivisionError

        self.db.write("t", numbers(0, 3))
        for ending in ("csv", "parquet"):
            file, exported, loaded = self.directory / f"t.{ending}", [], []
            with self.assertRaises(ZeroDivisionError):
                self.db.export("t", file, progress=cancel)
            self.assertFalse(file.exists())
            self.db.export("t", file, progress=exported.append)
            with self.assertRaises(ZeroDivisionError):
                self.db.load(ending, file, progress=cancel)
            self.assertNotIn(ending, self.db.tables())
            self.db.load(ending, file, progress=loaded.append)
            for last in (exported[-1], loaded[-1]):
                self.assertEqual((last["rows"], last["done"]), (3, True))

    def test_takes_a_time_for_a_write_and_points_as_in_lua(self):
        then = datetime(2020, 1, 1, tzinfo=UTC)
        self.assertEqual(self.db.write("t", numbers(0, 1), time=then).time, then)
        self.db.write("t", numbers(1, 2))
        self.assertEqual(self.db.tag("first", time=then), 1)
        self.assertEqual(self.db.changes("t", {"tag": "first"})["n"].to_pylist(), [1])
        self.assertEqual(self.db.restore("t", {"version": 1}).deleted, 1)

    def test_a_diff_in_a_transaction_includes_its_own_writes(self):
        self.db.write("t", numbers(0, 2))
        with self.db.transaction() as tx:
            tx.execute("UPDATE t SET n = 5 WHERE n = 1")
            diff = tx.diff("t", 1)
            self.assertEqual(
                diff.select(["n", "_version"]).to_pydict(), {"n": [1, 5], "_version": [None] * 2}
            )
            self.assertEqual(tx.diff("t", where={"n": 0})["_version"].to_pylist(), [1])
            self.assertEqual(tx.changes("t", 1).num_rows, 0)
            tx.write("t", numbers(7, 8))
        self.assertEqual(sorted(self.values("t")), [0, 5, 7])

    def test_create_makes_a_missing_database_at_once(self):
        with lamina.Database(self.path, create=True) as db:
            self.assertEqual(db.tables(), [])
