"""Functions that take long over each item, and runs that are stopped."""

import asyncio
import collections
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import pytest
from conftest import PATIENCE, lines_in, run_script, start_script, wait_until

import mr


def note(call: str) -> None:
    with open("calls", "a") as log:
        print(call, file=log)


def calls() -> list[str]:
    return Path("calls").read_text().split() if Path("calls").exists() else []


def is_alive(pid: str) -> bool:
    try:
        return "State:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


@pytest.mark.parametrize("source", ["lines", "groups", "batches", "pyarrow"])
def test_a_tiny_input_uses_every_slot_and_no_call_is_doubled(source: str) -> None:
    def slow(item: Any) -> tuple[Any, int]:
        time.sleep(0.15)
        note(item)
        return item, os.getpid()

    names = [f"{number:02}" for number in range(24)]
    Path("a.txt").write_text("\n".join(names))
    lines = mr.read_lines("a.txt")
    if source == "lines":
        mapped = lines.map(slow)
    elif source == "groups":
        mapped = lines.map(lambda line: (line, 0)).group_by_key().map(lambda group: slow(group[0]))
    elif source == "batches":
        mapped = lines.map_batches(lambda batch: map(slow, batch), 2)
    else:
        lines.write_parquet("rows", columns=["name"])
        mapped = mr.read_parquet("rows").map_batches(
            lambda b: map(slow, b["name"].to_pylist()), 2, format="pyarrow"
        )
    with mr.configure(slots=3, reducers=1):
        results = mapped.collect()
    assert [name for name, _ in results] == sorted(calls()) == names
    assert len({pid for _, pid in results}) == 3


@pytest.mark.parametrize("concurrency", [1, 6])
def test_async_calls_run_side_by_side_up_to_their_bound(concurrency: int) -> None:
    async def fetch(number: int) -> int:
        note("+1")
        await asyncio.sleep(0.01 * (number % 3 + 1))
        note("-1")
        return -number

    assert mr.from_items(range(60)).map(fetch, concurrency=concurrency).collect() == [-n for n in range(60)]
    running = [sum(map(int, calls()[:end])) for end in range(121)]
    assert concurrency / 2 <= max(running) <= concurrency


def test_an_async_call_that_fails_names_its_own_item() -> None:
    class Client:
        async def __call__(self, line: str) -> int:
            await asyncio.sleep(0)
            return int(line)

    Path("a.txt").write_text("1\nx\n3\n4\n")
    numbers = mr.read_lines("a.txt").map(Client)
    with pytest.raises(ValueError, match="'x'") as raised:
        numbers.count()
    assert "line" not in vars(raised.value)["__notes__"][0]
    with mr.configure(skip_bad=1):
        for _ in range(2):
            numbers.write_lines("out", overwrite=True)
    assert lines_in("out") == ["1", "3", "4"]
    assert ["for the item 'x'" in line for line in lines_in("out/_skipped")] == [True]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_no_executor_outlives_a_run_that_is_stopped(stop: signal.Signals) -> None:
    script = start_script("""
        import os

        def spin(_):
            with open("calls", "a") as log:
                print(os.getpid(), file=log)
            while True:
                pass

        mr.configure(slots=2, dir="scratch")
        try:
            mr.from_items([1, 2]).map(spin).write_lines("out")
        except KeyboardInterrupt:
            print(mr.from_items([1, 2]).count())
    """)
    wait_until(lambda: len(calls()) == 2)
    script.send_signal(stop)
    out, errors = script.communicate(timeout=PATIENCE)
    wait_until(lambda: not any(map(is_alive, calls())))
    assert not Path("out").exists()
    if stop == signal.SIGINT:
        assert (out, errors) == ("2\n", "")


RESUMABLE = """
    import dataclasses, os, time

    STOP_WORDS = {"a", "an", "the", "of"}

    @dataclasses.dataclass
    class Answer:
        text: str

    def ask(line):
        if line == "50" and os.path.exists("outage"):
            raise ConnectionError("no route")
        time.sleep(0.1)
        with open("calls", "a") as log:
            print(line, file=log)
        return Answer(line if line not in STOP_WORDS else "")

    mr.configure(slots=2, state="state", max_attempts=1)
    assert mr.from_items([1]).collect() == [1]
    print(*(answer.text for answer in mr.read_lines("a.txt").map(ask).collect()))
"""


@pytest.mark.parametrize("stop", ["interrupt", "outage"])
def test_a_rerun_repeats_only_what_was_in_flight(stop: str) -> None:
    lines = [str(number) for number in range(100)]
    Path("a.txt").write_text("\n".join(lines))
    if stop == "outage":
        Path("outage").touch()
    script = start_script(RESUMABLE)
    if stop == "interrupt":
        wait_until(lambda: len(calls()) > 70)
        script.send_signal(signal.SIGINT)
    _, errors = script.communicate(timeout=PATIENCE)
    assert ("ConnectionError" if stop == "outage" else "KeyboardInterrupt") in errors
    Path("outage").unlink(missing_ok=True)
    calls_before = len(calls())

    changed = start_script(RESUMABLE.replace('"of"', '"to"'))
    assert "function ask. Add `keep_finished=True`" in changed.communicate(timeout=PATIENCE)[1]
    assert run_script("\n    # A comment changes nothing." + RESUMABLE).split() == lines
    repeated = sum(count > 1 for count in collections.Counter(calls()).values())
    assert repeated <= 45 and repeated < calls_before
    assert not list(Path("state").iterdir())


def test_the_repl_works() -> None:
    typed = "import mr\nfactor = 3\nmr.from_items([1, 2]).map(lambda n: n * factor).collect()\n"
    done = subprocess.run(
        [sys.executable, "-i"], input=typed, capture_output=True, text=True, check=True, timeout=PATIENCE
    )
    assert done.stdout == "[3, 6]\n"
