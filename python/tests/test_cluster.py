"""A coordinator and workers on loopback, which see neither the script's modules nor this environment."""

import contextlib
import json
import os
import re
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from pathlib import Path

import pytest
from conftest import PATIENCE, run_script, wait_until

import mr

# $MR_COMMAND may name an `mr` that cargo has built, which has no Python of its own.
MR = [os.environ["MR_COMMAND"]] if "MR_COMMAND" in os.environ else [sys.executable, "-m", "mr"]


@contextlib.contextmanager
def service(*arguments: str, **environment: str) -> Iterator[Path]:
    folder = Path(f"{arguments[0]}-{len(list(Path().iterdir()))}").absolute()
    folder.mkdir()
    with open(folder / "log", "w") as log:
        process = subprocess.Popen(
            [*MR, *arguments, "--dir", folder],
            cwd=folder,
            stdout=log,
            stderr=log,
            env=os.environ | environment,
        )
    try:
        yield folder / "log"
    finally:
        process.kill()
        process.wait()


@pytest.fixture
def address() -> Iterator[str]:
    with service("coordinator", "--listen", "127.0.0.1:0", "--state", "state") as log:
        wait_until(lambda: "listening on" in log.read_text())
        yield re.findall(r"listening on ([\d.:]+)", log.read_text())[0]


def worker(address: str, **environment: str) -> contextlib.AbstractContextManager[Path]:
    return service(
        "worker", "--coordinator", address, "--listen", "127.0.0.1:0", "--slots", "1", **environment
    )


def test_a_script_runs_on_a_cluster_with_its_modules(address: str) -> None:
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    bare = os.path.abspath("bare/bin/python")
    Path("tools").mkdir()
    Path("tools/__init__.py").write_text("def split(line):\n    import later\n    return later.words(line)\n")
    Path("later.py").write_text("words = str.split\n")
    Path("a.txt").write_text("to be or\nnot to be\n")
    with worker(address, MR_PYTHON=bare), worker(address, MR_PYTHON=bare):
        printed = run_script(f"""
            import operator, sys, tools
            mr.configure(coordinator={address!r}, slots=8)
            words = mr.read_lines("a.txt").flat_map(tools.split).checkpoint("shared")
            print(words.map(lambda word: (word, 1)).reduce_by_key(operator.add).sort_by().collect())
            print(words.map(lambda _: sys.executable).distinct().collect())
            try:
                words.map(int).write_lines("out")
            except ValueError as error:
                print(error)
            import pytest
            try:
                words.map(pytest.approx).count()
            except ModuleNotFoundError as error:
                print("requirements=" in error.__notes__[0])
        """)
    assert printed.splitlines() == [
        "[('be', 2), ('not', 1), ('or', 1), ('to', 2)]",
        str([bare]),
        "invalid literal for int() with base 10: 'to'",
        "True",
    ]


def test_only_code_and_named_files_travel(address: str) -> None:
    Path("proj/data").mkdir(parents=True)
    for name in ("credentials.json", "words.txt", "data/a.csv", "data/.env"):
        Path("proj", name).write_text("text")
    Path("proj/util.py").write_text(
        "import pathlib\n"
        "def beside(_):\n"
        "    paths = pathlib.Path(__file__).parent.rglob('*')\n"
        "    return sorted(path.name for path in paths if path.is_file() and path.suffix != '.pyc')\n"
    )
    with worker(address):
        printed = run_script(f"""
            import proj.util
            mr.configure(coordinator={address!r})
            for files in (None, ["proj/*.txt", "proj/data"], ["proj/absent"]):
                try:
                    with mr.configure(files=files):
                        print(*mr.from_items([0]).flat_map(proj.util.beside).collect())
                except ValueError as error:
                    print(error)
        """)
    assert printed.splitlines() == [
        "util.py",
        "a.csv util.py words.txt",
        "files= names proj/absent, and there is no such file",
    ]


def test_a_checkpoint_takes_along_the_modules_of_its_items(address: str) -> None:
    Path("shapes.py").write_text("class Square:\n    def __init__(self, side):\n        self.side = side\n")
    with worker(address):
        printed = run_script(f"""
            import shapes
            mr.configure(coordinator={address!r})
            squares = mr.from_items([2]).map(shapes.Square).checkpoint("shared").checkpoint("shared")
            print(squares.map(lambda square: square.side).collect())
        """)
    assert printed == "[2]\n"


def test_a_cluster_refuses_a_state(address: str) -> None:
    with mr.configure(coordinator=address, state="state"), pytest.raises(ValueError, match="state="):
        mr.from_items([1]).count()


def test_credentials_in_requirements_are_hidden(address: str) -> None:
    one = mr.from_items([1])
    url = "https://ann:hunter2@127.0.0.1:1/a-1-py3-none-any.whl?key=hunter2"
    offline = {"PATH": os.path.dirname(sys.executable), "UV_OFFLINE": "1"}
    with worker(address, **offline) as log, mr.configure(coordinator=address):
        with mr.configure(requirements=[url]), pytest.raises(mr.JobError, match=r"\*@127.0.0.1") as raised:
            one.count()
        # The marker makes the installer pass over it, and succeed.
        with mr.configure(requirements=[f"a @ {url} ; python_version < '3'"]):
            assert one.count() == 1
    [ready] = Path("cache/mr/python").glob("*/mr-ready")
    for text in (str(raised.value), log.read_text(), ready.read_text()):
        assert "127.0.0.1:1/a-1" in text and "hunter2" not in text


def test_another_python_version_is_named(address: str) -> None:
    with worker(address):
        printed = run_script(f"""
            # No machine has the version that this process claims to be.
            mr._command.PYTHON_VERSION = "3.2"
            mr.configure(coordinator={address!r})
            try:
                mr.from_items([1]).count()
            except mr.JobError as error:
                print(error)
        """)
    assert "needs Python 3.2, and this worker finds only 3.1" in printed


def make_wheel() -> str:
    path = os.path.abspath("greeting-1-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr("greeting.py", "WORD = 'hello'\n")
        wheel.writestr("greeting-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: greeting\nVersion: 1\n")
        wheel.writestr(
            "greeting-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("greeting-1.dist-info/RECORD", "")
    return path


@pytest.mark.parametrize("installer", ["uv", "pip"])
def test_requirements_are_installed_once(address: str, installer: str) -> None:
    search_path = os.path.dirname(sys.executable) if installer == "uv" else ""
    wheel = make_wheel()
    words = mr.from_items(["greeting"]).map(lambda name: __import__(name).WORD)
    offline = {"PATH": search_path, "PIP_NO_INDEX": "1", "UV_OFFLINE": "1"}
    with worker(address, **offline), mr.configure(coordinator=address):
        with mr.configure(requirements=[wheel]):
            assert words.collect() == ["hello"]
            os.remove(wheel)
            assert words.collect() == ["hello"]
        [record] = Path("cache/mr/python").rglob("greeting-1.dist-info/INSTALLER")
        assert record.read_text().strip() == installer
        with (
            mr.configure(requirements=["absent-package"]),
            pytest.raises(mr.JobError, match=r"cannot install.*absent"),
        ):
            words.collect()


def test_the_package_brings_the_command() -> None:
    Path("a.txt").write_text("to be or not to be\n")
    command = [sys.executable, "-m", "mr", "run", "wc", "a.txt", "-o", "-", "--workers", "2"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=PATIENCE)
    assert sorted(done.stdout.splitlines()) == ["be 2", "not 1", "or 1", "to 2"]
    assert subprocess.run([*command, "--wrong"], capture_output=True, check=False).returncode == 2


def test_the_status_shows_the_pipelines_own_steps(address: str) -> None:
    Path("a.txt").write_text("to be or\nnot to be\n")
    with worker(address), mr.configure(coordinator=address):
        pairs = mr.read_lines("a.txt").flat_map(str.split).map(lambda word: (word, 1))
        pairs.reduce_by_key(max).write_lines("out")
    status = subprocess.check_output([*MR, "status", "--json", "--coordinator", address])
    assert [stage["steps"] for stage in json.loads(status)["jobs"][0]["stages"]] == [
        ["read(a.txt)", "flat_map(split)", "map(lambda)"],
        ["reduce_by_key(max)", "write"],
    ]
