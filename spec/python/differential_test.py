"""Random queries and writes give the answers of DuckDB, and on SQLite's own types those of plain SQLite."""

import math
import sqlite3
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import differential
import duckdb
from random_sql import Generator, for_lamina, for_oracle, with_parameters

from spec.bench.sql.server import Refused
from spec.bench.sql.workloads import open_duckdb

QUERIES_PER_WRITE = 10

# So rows are read from parts, from small commits, and from the open transaction.
BEFORE_ROUND = {1: "OPTIMIZE t; OPTIMIZE u", 4: "BEGIN", 8: "COMMIT"}

# What each kind is in Lua, and how it becomes the oracle's value.
READINGS = {
    "int": (int, int),
    "boolean": (int, int),
    "double": (float, float),
    "text": (str, str),
    "decimal": (str, Decimal),
    "date": (str, date.fromisoformat),
    "timestamp": (str, datetime.fromisoformat),
    "mean": ((float, str), lambda mean: Decimal(mean) if isinstance(mean, str) else mean),
}


def comparable(row):
    return tuple("NaN" if cell != cell else cell for cell in row)


def read(row, kinds):
    for cell, kind in zip(row, kinds, strict=True):
        if cell is not None and not isinstance(cell, READINGS[kind][0]):
            raise ValueError(f"{cell!r} is not how a value of the kind {kind} reads")
    return comparable(
        None if cell is None else READINGS[kind][1](cell) for cell, kind in zip(row, kinds, strict=True)
    )


def same_mean(ours, theirs):
    if not isinstance(theirs, float) or ours in (None, "NaN"):
        return ours == theirs
    last_place = 10.0 ** ours.as_tuple().exponent if isinstance(ours, Decimal) else 0
    return last_place <= 1e-4 and math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=last_place)


def difference(query, answer, expected):
    if isinstance(answer, Refused):
        return str(answer)
    try:
        rows = [read(row, query.kinds) for row in answer]
    except (ValueError, ArithmeticError) as problem:
        return f"{problem} in {answer[:2]}"
    if query.kinds[-1] == "mean":
        means = dict(expected)
        rows = [
            (key, means[key] if key in means and same_mean(mean, means[key]) else mean) for key, mean in rows
        ]
    extra, missing = Counter(rows) - Counter(expected), Counter(expected) - Counter(rows)
    if extra or missing:
        return f"{len(rows)} rows for {len(expected)}; extra {list(extra)[:3]}, missing {list(missing)[:3]}"
    return f"the order is {rows[:6]}, not {expected[:6]}" if query.ordered and rows != expected else None


class DifferentialTest(differential.Case):
    def compare(self, query, parameters=()):
        """A query that the oracle lacks the means for is counted, and left out."""
        self.asked += 1
        try:
            expected = list(
                map(comparable, self.oracle.execute(for_oracle(query.text).format(*parameters)).fetchall())
            )
        except (duckdb.NotImplementedException, duckdb.OutOfRangeException, duckdb.ConversionException):
            self.unanswered += 1
            return True
        return self.check(
            for_lamina(query.text),
            lambda answer: difference(query, answer, expected),
            query.needs_operators,
            parameters,
        )

    def compare_prepared(self, query):
        """The second run finds the statement compiled, and must keep nothing of the first."""
        query.text, count = with_parameters(query.text)
        for _ in range(2):
            self.compare(query, [self.random.randint(-1, 3) for _ in range(count)])

    def write(self, text):
        self.oracle.execute(for_oracle(text))
        self.execute(for_lamina(text))

    def run_rounds(self, oracle, generator, count):
        self.oracle, self.asked, self.unanswered = oracle, 0, 0
        for statement in generator.definitions():
            self.write(statement)
        for number in range(differential.rounds(count)):
            self.execute(BEFORE_ROUND.get(number % 10, ""))
            for _ in range(QUERIES_PER_WRITE):
                self.compare(generator.query())
            self.compare_prepared(generator.query())
            self.compare(generator.large_query())
            statement, everything = generator.write()
            self.write(statement)
            if not self.compare(everything):
                self.faults = [(for_lamina(statement), self.faults[-1][1])]
                break
        self.report()
        self.assertLess(self.unanswered, self.asked / 10)

    def test_decimals_dates_and_nan_agree_with_duckdb(self):
        oracle = self.enterContext(open_duckdb())
        oracle.execute("SET threads = 1; PRAGMA disable_optimizer")
        self.run_rounds(oracle, Generator(self.random, typed=True), 20)

    def test_integers_doubles_and_text_agree_with_sqlite(self):
        oracle = sqlite3.connect(":memory:")
        self.addCleanup(oracle.close)
        self.run_rounds(oracle, Generator(self.random, typed=False), 20)
