"""What all tests share: a folder of their own, default settings, and a way to run a script."""

import signal
import subprocess
import sys
import textwrap
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

import mr

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 120


@pytest.fixture(autouse=True)
def workplace(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    with mr.configure(slots=2, quiet=True):
        yield


def start_script(source: str) -> "subprocess.Popen[str]":
    Path("script.py").write_text("import mr\n" + textwrap.dedent(source))
    command = [sys.executable, "script.py"]
    # A shell's background job ignores Ctrl-C, and its children would too. A handler is not inherited.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def run_script(source: str) -> str:
    """Run a script that must succeed, and give what it prints."""
    script = start_script(source)
    out, errors = script.communicate(timeout=PATIENCE)
    assert script.returncode == 0, errors
    return out


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def lines_in(folder: str) -> list[str]:
    files = sorted(path for path in Path(folder).iterdir() if path.is_file() and path.name[0] not in "._")
    return [line for path in files for line in path.read_text().splitlines()]
