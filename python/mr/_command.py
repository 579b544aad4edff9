"""The command `mr`."""

import functools
import os
import shlex
import signal
import sys

from . import _native

PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"


@functools.cache
def allow_child_workers() -> None:
    """Tell the engine how to start this package again, as `workers=` and `hosts=` do."""
    parent = os.path.dirname(os.path.dirname(__file__))
    source = f"import sys; sys.path[0] = {parent!r}; import mr._command; mr._command.main()"
    _native.set_interpreter(sys.executable, ["-c", source], _native.__file__, _launcher())


def _launcher() -> str:
    """The shell code that runs the native library on a host. Any Python from 3.10 on can load it.

    It tries the names that a worker tries for its executors, in the same order.
    """
    with open(os.path.join(os.path.dirname(__file__), "_host.py"), encoding="utf-8") as file:
        source = shlex.quote(file.read())
    return f"""\
for python in "${{MR_PYTHON-}}" {shlex.quote(sys.executable)} python{PYTHON_VERSION} python3; do
    if "$python" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 10))' 2>/dev/null; then
        exec "$python" -I -S -c {source} "$program" "$@"
    fi
done
echo 'it has no Python; install Python {PYTHON_VERSION} there' >&2
exit 2"""


def main() -> None:
    """Do what the process's arguments say, and exit."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    if sys.argv[1:2] == ["worker"]:
        # A worker that was installed in an environment should run its jobs there.
        os.environ.setdefault("MR_PYTHON", sys.executable)
    allow_child_workers()
    sys.exit(_native.command(["mr", *sys.argv[1:]]))
