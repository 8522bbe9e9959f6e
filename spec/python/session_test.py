"""SQL, transactions, history and upkeep from Python."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal

import lamina
import pyarrow as pa
from support import Case, numbers

ENDLESS = "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT max(n) FROM c"


class Statements(Case):
    def test_parameters_of_every_type_stay_what_they_are(self):
        self.db.execute("""CREATE TABLE t (
            b boolean, i bigint, f double, d decimal(18,2), s string, x binary, day date, at timestamp)""")
        at = datetime(2020, 1, 1, 1, 0, 0, 1, tzinfo=timezone(timedelta(hours=2)))
        text = "\"]] '; DROP TABLE t; --\\ \0\n é"
        rows = [
            [True, -(2**63), 5e-324, Decimal("-9999999999999999.99"), text, b"\xff\0", date(1, 1, 1), at],
            [False, 2**63 - 1, float("-inf"), Decimal("1E+3"), "", b"", date.max, at],
            [None] * 8,
        ]
        for row in rows:
            self.assertEqual(
                self.db.execute("INSERT INTO t VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row).inserted, 1
            )
        self.assertEqual([list(row.values()) for row in self.db.read("t").to_pylist()], rows)

    def test_returning_has_types_and_parameters_have_names(self):
        self.db.execute("CREATE TABLE t (id int AUTOINCREMENT, f double, x binary, day date, doc json)")
        row = {"f": 1 / 3, "x": b"\xff", "day": date(2020, 1, 31)}
        insert = "INSERT INTO t (f, x, day, doc) VALUES (:f, :x, :day, '[1]') RETURNING "
        self.assertEqual(self.db.sql(insert + "id, f, x, day", row).to_pylist(), [{"id": 1} | row])
        rows = self.db.sql(insert + "day + 1 AS next, doc, doc ->> 0 AS first", row)
        self.assertEqual(rows.to_pylist(), [{"next": date(2020, 2, 1), "doc": "[1]", "first": 1}])
        self.assertEqual(self.db.sql("DELETE FROM t WHERE id < 0 RETURNING day").schema.types, [pa.date32()])
        self.assertEqual(self.db.execute(insert + "x", row).inserted, 1)
        with self.db.transaction() as tx:
            self.assertEqual(tx.execute("UPDATE t SET f = 0 WHERE id > 1"), lamina.Counts(updated=2))

    def test_a_query_has_its_own_types_also_without_rows(self):
        self.db.write("t", [{"day": date(2020, 1, 31), "m": Decimal("0.10")}] * 3)
        text = """SELECT day + 1 AS next, sum(m) AS total, count(*) AS n, max(m) > ? AS high FROM t
            WHERE day >= ? GROUP BY day"""
        rows = self.db.sql(text, Decimal("0.099999999999999999999"), date(2020, 1, 1))
        self.assertEqual(rows.schema.types[:3], [pa.date32(), pa.decimal128(28, 2), pa.int64()])
        self.assertEqual(list(rows.to_pylist()[0].values()), [date(2020, 2, 1), Decimal("0.30"), 3, True])
        self.assertEqual(self.db.sql(text, 0, date.max), rows.slice(0, 0))
        self.assertEqual(self.db.sql("SELECT * FROM table_changes('t', 0)"), self.db.changes("t"))
        self.assertEqual(self.db.sql("DESCRIBE t").column(0).to_pylist(), ["day", "m"])
        with self.refused("invalid", "one statement"):
            self.db.sql("DELETE FROM t; SELECT 1")

    def test_a_decimal_parameter_is_a_number_where_it_meets_no_column(self):
        self.db.write("t", [{"n": n, "m": Decimal("0.00")} for n in range(3)])
        text = "SELECT max(CASE WHEN n > 0 THEN ? ELSE ? END) AS most FROM t"
        for given, most in [(("10.5", "9"), "9"), ((Decimal("10.5"), Decimal(9)), Decimal("10.5"))] * 2:
            self.assertEqual(self.db.sql(text, *given).to_pylist(), [{"most": most}])
        self.assertEqual(self.db.sql("SELECT 2 / ? AS half", Decimal(4))["half"][0].as_py(), Decimal("0.5"))
        update = "UPDATE t SET m = (SELECT sum(iif(n > 0, ?, ?)) FROM t) WHERE ? > ?"
        tenths = Decimal("0.1"), Decimal("0.2"), Decimal(10), Decimal(9)
        self.db.execute(f"DELETE FROM t WHERE n > ?; {update}", 5, *tenths)
        self.assertEqual(self.values("t", "m"), [Decimal("0.40")] * 3)

    def test_a_result_streams_at_one_version_and_fails_with_its_code(self):
        self.db.write("t", numbers(0, 50_000))
        reader = self.db.stream("SELECT n * 2 AS n FROM t")
        first = reader.read_next_batch()
        self.db.execute("DELETE FROM t WHERE n > 30000")
        self.assertLess(first.num_rows, 50_000)
        self.assertEqual(first.num_rows + reader.read_all().num_rows, 50_000)
        self.assertEqual(self.db.write("copy", self.db.stream("SELECT * FROM t")).inserted, 30_001)
        late = "SELECT n * ? FROM t"
        for read in (self.db.sql, lambda *call: self.db.stream(*call).read_all()):
            with self.refused("invalid", "overflow"):
                read(late, 2**63 // 29_000)

    def test_a_statement_without_a_change_gives_a_commit_that_says_so(self):
        self.db.write("t", numbers(0, 1))
        for text in ("SELECT 1", "DELETE FROM t WHERE n = 5"):
            commit = self.db.execute(text)
            self.assertEqual((commit.version, commit.changed), (1, False))

    def test_errors_have_the_codes_and_messages_of_lua(self):
        self.db.write("t", numbers(0, 1), key="n")
        for code, text in [("constraint", "INSERT INTO t VALUES (0)"), ("not_found", "DELETE FROM nope")]:
            with self.assertRaises(lamina.Error) as caught:
                self.db.execute(text)
            said = self.lua(f"local _, e = pcall(db.exec, db, [[{text}]]); print(e.code, e.message)")
            self.assertEqual(said, f"{code}\t{caught.exception.message}\n")
            self.assertEqual(caught.exception.code, code)
        with self.refused("invalid", "list"):
            self.db.execute("SELECT ?", [1])
        with self.refused("invalid", "bussy_timeout"), lamina.Database(self.path, bussy_timeout=1) as db:
            db.version()

    def test_a_begin_cannot_outlast_its_call(self):
        self.db.write("t", numbers(0, 1))
        with self.refused("invalid", "BEGIN"):
            self.db.execute("BEGIN; DELETE FROM t")
        self.db.execute("BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (2); COMMIT")
        self.assertEqual((self.values("t"), self.db.version()), ([0, 1, 2], 2))

    def test_ctrl_c_cancels_a_statement_while_other_threads_run(self):
        # The thread can only send the signal if the statement has released the GIL.
        program = f"""
import ctypes, lamina, os, signal, sys, threading, time
db = lamina.Database(sys.argv[1])
db.execute("CREATE TABLE t (n bigint)")
def signal_handler():
    action = ctypes.create_string_buffer(256)
    ctypes.CDLL(None).sigaction(signal.SIGINT, None, action)
    return action[:8]
usual = signal_handler()
def interrupt():
    while signal_handler() == usual:
        time.sleep(0.01)
    time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGINT)
for run in [db.execute, db.sql]:
    threading.Thread(target=interrupt).start()
    try:
        run("{ENDLESS}")
    except KeyboardInterrupt:
        print("cancelled")
print(db.execute("INSERT INTO t VALUES (1)").version)
"""
        default = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
        command = [sys.executable, "-c", program, self.path]
        printed = subprocess.check_output(command, text=True, timeout=300, preexec_fn=default)
        self.assertEqual(printed.split(), ["cancelled", "cancelled", "2"])

    def test_threads_increment_one_row_without_a_loss(self):
        self.db.write("t", [{"id": 1, "n": 0}], key="id")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda _: self.db.execute("UPDATE t SET n = n + 1"), range(20)))
        self.assertEqual(self.values("t"), [20])


class Transactions(Case):
    def test_is_one_commit_and_reads_its_own_writes(self):
        self.db.write("a", numbers(0, 1))
        with self.db.transaction(message="both") as tx:
            tx.write("b", numbers(0, 3), key="n")
            tx.execute("INSERT INTO a SELECT n + 10 FROM b WHERE n > ?", 0)
            self.assertEqual(tx.read("a", where={"n": {"gt": 0}})["n"].to_pylist(), [11, 12])
            self.assertEqual(tx.sql("SELECT sum(n) AS n FROM a").to_pylist(), [{"n": 23}])
            self.assertEqual((tx.tables(), self.db.tables()), (["a", "b"], ["a"]))
        self.assertEqual((tx.commit.version, tx.commit.inserted), (2, 5))
        self.assertEqual(self.db.history().to_pylist()[-1]["message"], "both")
        with self.refused("closed"):
            tx.read("a")

    def test_an_exception_or_a_rollback_leaves_nothing(self):
        with self.assertRaises(ZeroDivisionError), self.db.transaction() as tx:
            tx.write("t", numbers(0, 3))
            tx.write("t", [{"n": 1 / 0}])
        with self.db.transaction() as tx:
            tx.write("t", numbers(0, 3))
            tx.rollback()
        self.assertEqual((tx.commit, self.db.version()), (None, 0))

    def test_a_failed_write_leaves_the_rest_in_place_and_no_table_or_column(self):
        with self.db.transaction() as tx:
            tx.write("t", numbers(0, 1), key="n")
            with self.refused("constraint"):
                tx.write("t", [{"n": 0, "added": 1}], evolve=True)
            with self.refused("constraint"):
                tx.write("other", [{"n": 0}, {"n": 0}], key="n")
        self.assertEqual((self.db.tables(), self.db.read("t").to_pylist()), (["t"], [{"n": 0}]))

    def test_a_lost_race_is_a_conflict(self):
        self.db.write("t", [{"id": 1, "n": 0}], key="id")
        with self.refused("conflict"), self.db.transaction() as tx:
            tx.execute("UPDATE t SET n = 1")
            self.db.execute("UPDATE t SET n = 2")
        self.assertEqual(self.values("t"), [2])

    def test_a_job_happens_once(self):
        for _ in range(2):
            with self.db.transaction(job="once") as tx:
                tx.write("t", numbers(0, 2))
        self.assertEqual((tx.commit.replayed, self.values("t")), (True, [0, 1]))


class History(Case):
    def setUp(self):
        super().setUp()
        schema = pa.schema({"id": pa.int64(), "price": pa.decimal128(30, 2)})
        self.db.write(
            "t", pa.table([[1, 2], [Decimal("0.10"), None]], schema=schema), key="id", message="new"
        )
        self.db.write("t", [{"id": 1, "price": Decimal("1e27")}, {"id": 3}], mode="upsert")
        self.last = self.db.write("t", [{"id": 1}, {"id": 2}], mode="sync")

    def rows(self, feed):
        return [tuple(row.values()) for row in feed.select(["_version", "_op", "id", "price"]).to_pylist()]

    def test_one_key_has_a_history_and_a_revert_can_skip_it(self):
        self.db.execute("CREATE TABLE k (id bigint PRIMARY KEY, n int)")
        rows = [{"id": 1, "n": 0}, {"id": 2, "n": 0}]
        load = self.db.write("k", rows, message="load", job="k")
        self.db.execute("UPDATE k SET n = 1 WHERE id = 1")
        self.assertEqual(self.db.row_history("k", 1)["_message"].to_pylist(), ["load", None, None])
        self.assertEqual(self.db.changes("k", where={"id": 2})["_op"].to_pylist(), ["insert"])
        undo = self.db.revert(version=load.version, changed="skip")
        self.assertEqual((undo.deleted, undo.skipped), (1, 1))
        self.assertEqual(self.db.find_job("k").reverted, undo.version)
        self.assertEqual(
            self.db.history("k", newest_first=True, limit=1)["version"].to_pylist(), [undo.version]
        )
        self.db.execute("UPDATE k SET n = 2")
        self.db.clean(policy="unreferenced")
        left = self.db.row_history("k", 1).select(["_op", "n"])
        self.assertEqual(left.to_pylist(), [{"_op": "update_after", "n": 2}])

    def test_the_feed_has_the_columns_types_and_order_of_table_changes(self):
        feed = self.db.changes("t", 1)
        self.assertEqual(feed.column_names, ["id", "price", "_op", "_version", "_time", "_row_id"])
        self.assertEqual(feed.schema.field("price").type, pa.decimal128(30, 2))
        update = [(2, "update_before", 1, Decimal("0.10")), (2, "update_after", 1, Decimal("1e27"))]
        self.assertEqual(self.rows(feed), [*update, (2, "insert", 3, None), (3, "delete", 3, None)])
        self.assertEqual(feed["_time"][-1].as_py(), self.last.time)
        self.assertEqual(self.rows(self.db.diff("t", 1)), update)
        self.db.tag("second", 2)
        self.assertEqual(self.db.changes("t", 1, "second"), feed.slice(0, 3))
        self.assertEqual(self.db.changes("t", self.last.time).num_rows, 0)

    def test_a_long_feed_streams_and_a_column_keeps_its_name(self):
        self.db.write("wide", pa.table({"_op": range(20_000)}))
        batches = list(self.db.stream_changes("wide"))
        self.assertGreater(len(batches), 1)
        feed = pa.Table.from_batches(batches)
        self.assertEqual(feed["_op"].to_pylist(), list(range(20_000)))
        self.assertEqual(feed["_op_2"].unique().to_pylist(), ["insert"])

    def test_lists_commits(self):
        self.assertEqual(self.db.tag("end"), 3)
        history = self.db.history("t").to_pydict()
        self.assertEqual(history["version"], [1, 2, 3])
        self.assertEqual((history["rows"], history["message"][0]), ([2, 3, 2], "new"))
        self.assertEqual((history["tags"][2], history["time"][2]), (["end"], self.last.time))
        self.assertEqual(self.db.history(start=3)["tables"].to_pylist(), [["t"]])
        self.db.untag("end")
        self.assertEqual(self.db.tags(), {})

    def test_reverts_and_restores(self):
        self.assertEqual(self.db.revert("t", 3).inserted, 1)
        self.db.execute("DROP TABLE t")
        self.db.restore("t", 1, message="back")
        self.assertEqual(self.db.read("t"), self.db.read("t", version=1))

    def test_erases_a_row_that_only_an_old_version_matches(self):
        where = {"price": Decimal("0.10")}
        counted = self.db.erase("t", where, dry_run=True)
        self.assertEqual((counted.erased, counted.changed, self.db.version()), (1, False, 3))
        erasure = self.db.erase("t", where=where, message="request", job="forget")
        self.assertEqual((self.db.find_job("forget").version, self.db.find_job("forget").erased), (4, 1))
        self.assertEqual((erasure.version, erasure.erased, erasure.deleted), (4, 1, 1))
        self.assertEqual((erasure.pending, erasure.unreached), (False, ()))
        self.assertEqual(self.db.read("t", version=1)["id"].to_pylist(), [2])
        self.assertEqual(self.rows(self.db.changes("t", 3)), [(4, "delete", None, None)])
        self.assertEqual(self.db.history("t")["erased"].to_pylist(), [0, 0, 0, 1])
        self.assertEqual(self.db.execute("ERASE FROM t WHERE id > ?", 2).erased, 1)
        with self.refused("invalid"):
            self.db.erase("t", {})
        with self.refused("invalid"), self.db.transaction() as tx:
            tx.execute("ERASE FROM t WHERE id = 2")

    def test_erases_by_a_dropped_column_of_a_dropped_table(self):
        self.db.execute("ALTER TABLE t DROP COLUMN price; DROP TABLE t")
        self.assertEqual(self.db.erase("t", {"price": {"lt": Decimal(1)}}).erased, 1)
        self.assertEqual((self.db.read("t", version=1)["id"].to_pylist(), self.db.check()), ([2], []))

    def test_cleans_compacts_and_backs_up(self):
        self.assertEqual(self.db.clean(), {"dropped": {}, "rolled_back": 0})
        self.assertEqual(self.db.clean("t", policy="unreferenced")["dropped"], {"t": [1, 2]})
        with self.refused("expired"):
            self.db.changes("t", 1)
        self.db.compact()
        self.db.backup(self.directory / "copy.db")
        with lamina.Database(self.directory / "copy.db") as copy:
            self.assertEqual((copy.read("t"), copy.check()), (self.db.read("t"), []))

    def test_loads_and_exports_text(self):
        files = [self.directory / name for name in ("a.csv", "b.jsonl")]
        self.assertEqual(self.db.export("t", files[0], version=1, where={"price": Decimal("0.1")}), 1)
        self.assertEqual(files[0].read_text(), "id,price\n1,0.10\n")
        self.assertEqual(self.db.export("t", files[1], columns=["id"], time=datetime.now(UTC)), 2)
        commit = self.db.load("copy", files, message="two files")
        self.assertEqual((commit.version, sorted(self.values("copy", "id"))), (4, [1, 1, 2]))
        self.assertEqual(self.db.load("copy", files[0], mode="overwrite").deleted, 3)
        with self.refused("not_found", "missing.csv"):
            self.db.load("copy", os.fspath(self.directory / "missing.csv"))
