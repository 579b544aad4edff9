"""The command `mr`."""

import os
import signal
import sys

from . import _native


def allow_child_workers() -> None:
    """Tell the engine how to start this package again, as `workers=` and `--workers` do."""
    parent = os.path.dirname(os.path.dirname(__file__))
    source = f"import sys; sys.path[0] = {parent!r}; import mr._command; mr._command.main()"
    _native.set_script(sys.executable, ["-c", source], _native.__file__)


def main() -> None:
    """Do what the process's arguments say, and exit."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] == ["worker"]:
        # A worker that was installed in an environment should run its jobs there.
        os.environ.setdefault("MR_PYTHON", sys.executable)
    allow_child_workers()
    sys.exit(_native.command(["mr", *sys.argv[1:]]))
