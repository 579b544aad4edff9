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

    assert run_script("\n    # A comment changes nothing." + RESUMABLE).split() == lines
    repeated = sum(count > 1 for count in collections.Counter(calls()).values())
    assert repeated <= 45 and repeated < calls_before
    assert not list(Path("state").iterdir())


def test_jobs_without_an_output_never_share_finished_tasks(capsys: pytest.CaptureFixture[str]) -> None:
    def tagged(tag: str) -> "mr.Dataset[str]":
        def step(line: str) -> str:
            if tag + line == "b3" and Path("outage").exists():
                raise ConnectionError("no route")
            note(tag + line)
            return tag + line

        return mr.read_lines("a.txt").map(step)

    Path("a.txt").write_text("1\n2\n3\n")
    Path("outage").touch()
    with mr.configure(state="state", slots=1, split_lines=1, max_attempts=1):
        for keep_finished in (False, True):
            with mr.configure(keep_finished=keep_finished):
                assert tagged("a").collect() == ["a1", "a2", "a3"]
                with pytest.raises(ConnectionError):
                    tagged("b").collect()
        assert "holds an unfinished job with other functions" in capsys.readouterr().err
        Path("outage").unlink()
        assert tagged("b").collect() == ["b1", "b2", "b3"]
    assert calls().count("b1") == 1
    assert not list(Path("state").iterdir())


def test_a_change_in_what_travels_is_named_when_a_write_resumes(monkeypatch: pytest.MonkeyPatch) -> None:
    def inverses(top: int) -> None:
        mr.from_items([1, 0]).map(lambda number: top // number).write_lines("out")

    monkeypatch.syspath_prepend(os.getcwd())
    Path("words.txt").write_text("a")
    with mr.configure(state="state", slots=1, files=["words.txt"]):
        with pytest.raises(ZeroDivisionError):
            inverses(1)
        with pytest.raises(ValueError, match=r"<lambda>. Add `keep_finished=True`"):
            inverses(2)
        with mr.configure(requirements=["./absent"]), pytest.raises(ValueError, match="other code"):
            inverses(1)
        Path("words.txt").write_text("b")
        with pytest.raises(ValueError, match=r"a difference in words\.txt"):
            inverses(1)


def test_async_calls_go_on_while_a_later_step_runs() -> None:
    async def fetch(number: int) -> int:
        while number == 1 and not Path("later").exists():
            await asyncio.sleep(0.01)
        note(str(number))
        return number

    def later(number: int) -> int:
        Path("later").touch()
        wait_until(lambda: "1" in calls())
        return number

    with mr.configure(slots=1):
        assert mr.from_items([0, 1]).map(fetch, concurrency=2).map(later).collect() == [0, 1]


def test_an_async_call_that_exits_ends_the_others() -> None:
    async def fetch(number: int) -> None:
        if number == 0:
            while not calls():
                await asyncio.sleep(0.01)
            sys.exit(1)
        note("started")
        try:
            await asyncio.Event().wait()
        finally:
            note("ended")

    with mr.configure(slots=1), pytest.raises(mr.JobError, match="SystemExit"):
        mr.from_items([0, 1]).map(fetch, concurrency=2).count()
    assert calls() == ["started", "ended"]


def test_what_an_executor_has_started_ends_when_it_crashes() -> None:
    def crash(_: int) -> None:
        note(str(subprocess.Popen(["sleep", str(2 * PATIENCE)]).pid))
        os.kill(os.getpid(), signal.SIGSEGV)

    with mr.configure(max_attempts=1), pytest.raises(mr.JobError, match="SIGSEGV"):
        mr.from_items([0]).map(crash).count()
    assert calls()
    wait_until(lambda: not any(map(is_alive, calls())))


def test_the_repl_works() -> None:
    typed = "import mr\nfactor = 3\nmr.from_items([1, 2]).map(lambda n: n * factor).collect()\n"
    done = subprocess.run(
        [sys.executable, "-i"], input=typed, capture_output=True, text=True, check=True, timeout=PATIENCE
    )
    assert done.stdout == "[3, 6]\n"
