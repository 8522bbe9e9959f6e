"""Python among other processes."""

import subprocess
import sys

from support import Case, numbers

WORKERS = """
import multiprocessing, sys
import lamina

def work(db, n):
    db.execute("UPDATE counter SET n = n + 1")
    db.write("t", [{"n": n}])
    return db.sql("SELECT count(*) AS rows FROM t WHERE n = ?", n)["rows"][0].as_py()

def work_with_inherited(n):
    assert scan.read().num_rows == 0
    return work(db, n)

if __name__ == "__main__":
    db = lamina.Database(sys.argv[1])
    db.execute('''CREATE TABLE t (n bigint); CREATE TABLE counter (id int PRIMARY KEY, n int);
        INSERT INTO counter VALUES (1, 0)''')
    scan, stream = db.scan("t"), db.stream("SELECT * FROM counter")
    for first, method in zip((0, 10, 20), ("fork", "forkserver", "spawn")):
        with multiprocessing.get_context(method).Pool(2) as pool:
            print(method, *pool.starmap(work, [(db, first + n) for n in range(4)]))
    with db.transaction() as tx:
        tx.write("t", [{"n": -1}])
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print("inherited", *pool.map(work_with_inherited, range(30, 34)))
    print(stream.read_all()["n"][0], db.read("counter")["n"][0], db.read("t").num_rows)
"""

FORK_AND_EXIT = """
import os, sys
import lamina

db = lamina.Database(sys.argv[1])
db.write("t", [{"n": 0}])
scan, stream = db.scan("t").reader(), db.stream("SELECT * FROM t")
with db.transaction() as tx:
    tx.write("t", [{"n": 1}])
    if os.fork() == 0:
        try:
            tx.read("t")
        except lamina.Error as error:
            print(error.code)
        db.write("t", [{"n": 2}])
        sys.exit()
    print(os.wait()[1])
"""


class Processes(Case):
    def run_program(self, text):
        (self.directory / "program.py").write_text(text)
        command = [sys.executable, "-Wignore", self.directory / "program.py", self.path]
        return subprocess.check_output(command, text=True, timeout=300).splitlines()

    def test_multiprocessing_works_with_every_start_method(self):
        methods = ["fork", "forkserver", "spawn", "inherited"]
        self.assertEqual(self.run_program(WORKERS), [f"{method} 1 1 1 1" for method in methods] + ["0 16 17"])

    def test_a_forked_child_leaves_its_parents_transaction_alone_and_exits(self):
        self.assertEqual(self.run_program(FORK_AND_EXIT), ["closed", "0"])
        self.assertEqual(sorted(self.values("t")), [0, 1, 2])

    def test_only_a_write_holds_the_database_and_closing_lets_go(self):
        holds = (
            'print((pcall(require("lamina").open, os.getenv("DB"), { if_held = "wait", busy_timeout = 0 })))'
        )
        self.sql("CREATE TABLE t (n bigint)")
        self.db.discard(self.db.stage("t", self.db.sql("SELECT * FROM t")))
        self.assertEqual(self.lua(holds, opens=False), "true\n")
        self.db.write("t", numbers(0, 1))
        self.assertEqual(self.lua(holds, opens=False), "false\n")
        self.db.close()
        self.assertEqual(self.lua(holds, opens=False), "true\n")

    def test_waits_for_the_commit_of_another_process(self):
        self.db.write("t", numbers(0, 1))
        self.assertIsNone(self.db.wait(1, 0.01))
        self.sql("DELETE FROM t")
        self.assertEqual(self.db.wait(1), 2)
