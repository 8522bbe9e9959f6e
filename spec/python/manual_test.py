"""The example of the manual."""

import re
import subprocess
import sys

from support import Case, example


class Manual(Case):
    def test_prints_what_its_comments_say(self):
        code = example("docs/python.md", 0)
        printed = subprocess.check_output([sys.executable, "-c", code], cwd=self.directory, text=True)
        self.assertEqual(printed.splitlines(), re.findall(r"print\(.*\)  # (.*)", code))
