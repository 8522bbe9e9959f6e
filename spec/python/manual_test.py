"""The example of the manual."""

import os
import re
import subprocess
import sys

import lamina
from support import BIN, Case, example


class Manual(Case):
    def test_prints_what_its_comments_say(self):
        code = example("docs/python.md", 0)
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=self.directory, text=True)
        self.assertEqual(printed.splitlines(), re.findall(r"print\(.*\)  # (.*)", code))

        commands, environment = (
            example("docs/python.md", 1, "sh"),
            os.environ | {"PATH": f"{BIN}:/usr/bin:/bin"},
        )
        subprocess.check_output(["sh", "-ec", commands], cwd=self.directory, env=environment)
        with (
            lamina.Database(self.directory / "shop.db") as shop,
            lamina.Database(self.directory / "copy.db") as copy,
        ):
            self.assertEqual(copy.read("items"), shop.read("items", version=1))
