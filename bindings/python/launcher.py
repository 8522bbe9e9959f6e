#!python
"""Runs the program of this script's name from the installed package, which is not imported for that."""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("lamina")
assert package is not None and package.origin is not None
name = os.path.basename(os.path.realpath(sys.argv[0]))
program = os.path.join(os.path.dirname(package.origin), "_prefix", "bin", name)

os.environ.setdefault("LAMINA_PYTHON", sys.executable)
signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and the program would inherit that.
os.execv(program, [program, *sys.argv[1:]])
