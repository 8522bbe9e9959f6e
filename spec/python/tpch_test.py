"""TPC-H's queries give DuckDB's answers."""

import tempfile
import unittest
from decimal import Decimal
from pathlib import Path

from spec.bench.sql import workloads
from spec.bench.sql.server import Server


class TpchTest(unittest.TestCase):
    def test_all_22_queries_agree_with_duckdb(self):
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        server = self.enterContext(Server(directory / "db"))
        peer = self.enterContext(workloads.open_duckdb())
        queries = workloads.load_tpch(server, peer, directory, scale=0.02)
        self.assertEqual(len(queries), 22)
        for name, text in queries.items():
            with self.subTest(name):
                expected = peer.execute(text).fetchall()
                self.assertTrue(
                    any(row[-1] or len(row) > 2 for row in expected),
                    "the data leaves the query nothing to find",
                )
                self.assertIsNone(workloads.difference(server.query(text), expected))

    def test_the_comparison_allows_only_the_last_place_of_a_division(self):
        self.assertIsNone(workloads.difference([("0.333333", "1.50")], [(1 / 3, Decimal("1.5"))]))
        for ours, theirs in [
            ("0.333335", 1 / 3),
            ("0.33", 1 / 3),
            ("1.51", Decimal("1.5")),
            (1.5, Decimal("1.5")),
        ]:
            self.assertIsNotNone(workloads.difference([(ours,)], [(theirs,)]))
