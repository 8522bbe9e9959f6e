"""What the differential tests share: databases with each kind of plan, and a list of disagreements."""

import os
import random
import tempfile
import unittest
from pathlib import Path

from spec.bench.sql.server import Refused, Server

# By name: the options of lamina.open, and a first statement. No answer may depend on them.
SETTINGS = {
    "one thread": ({"threads": 1}, ""),
    "four threads": ({"threads": 4}, ""),
    "spilling": ({"threads": 2, "memory_mb": 1e-6}, ""),
    "pushdown off": ({}, "SET lamina.pushdown = false"),
}


def rounds(count):
    """LAMINA_SQL_ROUNDS multiplies the number of statements. A long run has more, and a sanitizer's fewer."""
    sanitized = Path(os.environ["LAMINA_BIN"]).parent.name in ("asan", "tsan")
    usual = 20 if os.environ.get("LAMINA_LONG") else 0.25 if sanitized else 1
    return int(count * float(os.environ.get("LAMINA_SQL_ROUNDS") or usual))


class Case(unittest.TestCase):
    def setUp(self):
        self.seed = int(os.environ.get("LAMINA_SEED") or random.randrange(2**32))
        self.random = random.Random(self.seed)
        self.faults = []
        directory = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.servers = {}
        for name, (options, statement) in SETTINGS.items():
            self.servers[name] = self.enterContext(Server(directory / name, sync=False, **options))
            self.servers[name].execute(statement)

    def execute(self, text):
        for name, server in self.servers.items():
            try:
                server.execute(text)
            except Refused as refusal:
                self.faults.append((text, f"{name}: {refusal}"))
                self.report()

    def check(self, text, judge, needs_operators=False, parameters=()):
        """`judge` gets the rows or the refusal, and returns what is wrong with them. True if nothing is."""
        problems = {}
        for name, server in self.servers.items():
            if needs_operators and name == "pushdown off":
                continue
            try:
                answer = server.query(text, *parameters)
            except Refused as refusal:
                answer = refusal
            if problem := judge(answer):
                problems.setdefault(problem, []).append(name)
        if problems:
            text += f" with {parameters}" if parameters else ""
            self.faults.append(
                (text, "\n  ".join(f"{', '.join(names)}: {what}" for what, names in problems.items()))
            )
        return not problems

    def report(self):
        """Fails with the shortest statements that went wrong."""
        shown = sorted(self.faults, key=lambda fault: len(fault[0]))[
            : int(os.environ.get("LAMINA_SQL_FAULTS", 5))
        ]
        if shown:
            listing = "\n".join(f"{text}\n  {problem}" for text, problem in shown)
            self.fail(f"LAMINA_SEED={self.seed}: {len(self.faults)} wrong answers, such as\n{listing}")
