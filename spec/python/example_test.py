"""The warehouse of the examples, which reconciles its own totals."""

import os
import subprocess
import sys

from support import BIN, ROOT, Case


class Warehouse(Case):
    def test_lands_files_beside_a_lua_program_and_reconciles_to_the_cent(self):
        self.path = self.directory / "warehouse.db"
        printed = subprocess.check_output(
            [sys.executable, "-B", ROOT / "examples/warehouse/pipeline.py", self.directory],
            env=os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"},
            text=True,
        )
        self.assertRegex(
            printed,
            "^the last day again is a replay: True\n"
            "deleting January is refused: constraint\n"
            "customer 3 is new from 2026-01-29 to 2026-02-01\n"
            "customer 3 is regular from 2026-02-01 to now\n"
            r"2026-01: \d{3},\d{3}\.\d\d in the files, the table and the feed\n"
            r"2026-02: \d{3},\d{3}\.\d\d in the files, the table and the feed\n$",
        )
        self.assertEqual(
            self.sql("SELECT count(*) AS n, sum(id < 0) AS till FROM sales"), "n,till\n3060,60\n"
        )
