"""What the Python tests share. Run as a program, it runs one test file and prints its counts."""

import contextlib
import importlib
import lzma
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import lamina
import pyarrow as pa
import pyarrow.csv

BIN = Path(os.environ["LAMINA_BIN"])
ROOT = Path(__file__).resolve().parents[2]
os.environ["LAMINA_PYTHON"] = sys.executable

# Holds the database until its input ends, and runs each line of that as Lua.
HOLDER = """
db = require("lamina").open(os.getenv("DB"), { maintenance_interval = false })
for line in io.lines() do
  assert(load(line))()
  print("done")
  io.flush()
end
db:close()
"""


class Case(unittest.TestCase):
    """Each test gets the path of a database that does not exist yet, and must leave it sound and tidy."""

    def setUp(self):
        self.directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.path = self.directory / "test.db"
        self.db = self.enterContext(lamina.Database(self.path))

    def tearDown(self):
        if self.path.exists():
            self.command("check")
            self.assertEqual(self.staged_files(), [])

    def command(self, name, *arguments):
        done = subprocess.run([BIN / "lamina", name, self.path, *arguments], capture_output=True, text=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def sql(self, statements):
        return self.command("sql", "--format=csv", statements)

    def lua(self, code, opens=True):
        """Runs code with an open `db`, in the test's directory, and gives what it prints."""
        program = f'local db <close> = require("lamina").open(os.getenv("DB"))\n{code}' if opens else code
        environment = os.environ | {"DB": str(self.path)}
        command = [BIN / "lamina-lua", "-e", program]
        return subprocess.check_output(command, env=environment, cwd=self.directory, text=True)

    def staged_files(self):
        return sorted(file.name for file in self.path.glob("staging/stage-*"))

    @contextlib.contextmanager
    def holder(self):
        """Gives a function that runs one line of Lua in the process that holds the database."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [BIN / "lamina-lua", "-e", HOLDER], env=os.environ | {"DB": str(self.path)}, **pipes
        ) as process:

            def run(line):
                print(line, file=process.stdin, flush=True)
                self.assertEqual(process.stdout.readline(), "done\n")

            run("")
            yield run
        self.assertEqual(process.returncode, 0)

    @contextlib.contextmanager
    def refused(self, code, *parts):
        with self.assertRaises(lamina.Error) as caught:
            yield
        self.assertEqual(caught.exception.code, code, caught.exception)
        for part in parts:
            self.assertIn(part, caught.exception.message)

    def values(self, table, column="n", **options):
        return self.db.read(table, columns=[column], **options).column(0).to_pylist()

    def assert_same_rows(self, actual, expected):
        order = [(name, "ascending") for name in expected.column_names]
        self.assertEqual(actual.schema, expected.schema)
        self.assertEqual(actual.num_rows, expected.num_rows)
        self.assertTrue(actual.sort_by(order).equals(expected.sort_by(order)), "the rows differ")

    def real_flights(self):
        packed = Path(os.environ.get("LAMINA_DATA") or ROOT.parent / "shared" / "data", "flights.csv.xz")
        if not packed.exists():
            self.skipTest("the real data is absent: flights.csv.xz")
        options = pyarrow.csv.ConvertOptions(
            strings_can_be_null=True, column_types={"time_hour": pa.timestamp("us", "UTC")}
        )
        with lzma.open(packed) as file:
            return pyarrow.csv.read_csv(pa.BufferReader(file.read()), convert_options=options)


def example(path, index, language="python"):
    """One of the blocks of code on a page of the manual."""
    return re.findall(rf"```{language}[^\n]*\n(.*?)```", (ROOT / path).read_text(), re.DOTALL)[index]


def numbers(first, end):
    return pa.table({"n": pa.array(range(first, end), pa.int64())})


def main(file, *arguments):
    module = importlib.import_module(Path(file).stem)
    result = unittest.main(module, argv=[file, *arguments], exit=False).result
    # A test with subtests is listed once for each that fails.
    failed = {getattr(test, "test_case", test).id() for test, _ in result.failures + result.errors}
    passed = max(result.testsRun - len(failed) - len(result.skipped), 0)
    print(f"{passed} successes / {len(failed)} failures / 0 errors / {len(result.skipped)} pending : {file}")
    return 0 if result.wasSuccessful() and result.testsRun > 0 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
