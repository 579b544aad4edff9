import ctypes
import json
import operator
import os
import pickle
import signal
import sys
import threading
import traceback
from pathlib import Path
from typing import Any

import pytest
from conftest import lines_in

import mr


def shown(error: BaseException) -> str:
    return "".join(traceback.format_exception(error))


def is_first_time() -> bool:
    try:
        Path("tried").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def test_an_exception_comes_with_its_traceback_file_line_and_item() -> None:
    def price(event: dict[str, int]) -> int:
        return event["cents"]

    Path("a.jsonl").write_text('{"cents": 1}\n{"euros": 2}\n')
    with pytest.raises(KeyError, match="cents") as raised:
        mr.read_json("a.jsonl").map(price).count()
    for part in ('return event["cents"]', "in price", "a.jsonl, line 2", "{'euros': 2}"):
        assert part in shown(raised.value)


def test_an_exception_keeps_its_class_and_its_fields() -> None:
    class Refused(Exception):
        def __init__(self, code: int, reason: str) -> None:
            super().__init__(f"{code} {reason}")
            self.code = code

    def refuse(*_: Any) -> Any:
        raise Refused(429, "slow down")

    pairs = mr.from_items([("k", 1), ("k", 2)])
    for data in (pairs.reduce_by_key(refuse), pairs.group_by_key().map(refuse), pairs.map_batches(refuse)):
        with pytest.raises(Refused, match="429 slow down") as raised:
            data.count()
        assert raised.value.code == 429


def test_bad_json_raises_what_json_does() -> None:
    Path("a.jsonl").write_text("1\n{oops\n")
    with pytest.raises(json.JSONDecodeError) as raised:
        mr.read_json("a.jsonl").count()
    assert "a.jsonl, line 2" in shown(raised.value)


def test_usual_mistakes_are_explained() -> None:
    items: mr.Dataset[Any] = mr.from_items(["ab"])
    with pytest.raises(TypeError, match=r"\(key, value\) pairs"):
        items.reduce_by_key(operator.add).count()
    with pytest.raises(TypeError, match="returned None"):
        items.flat_map(print).count()  # type: ignore[arg-type]
    with pytest.raises(mr.JobError, match="SystemExit"):
        items.map(sys.exit).count()
    with pytest.raises(RuntimeError, match="within another's function"):
        items.map(lambda _: mr.from_items([1]).count()).count()
    locks = items.map(lambda key: (key, threading.Lock()))
    for data in (locks.group_by_key(), locks.reduce_by_key(lambda first, _: first)):
        with pytest.raises(TypeError, match="cannot pickle"):
            data.count()


def test_a_function_that_cannot_be_pickled_is_named_before_anything_starts() -> None:
    lock = threading.Lock()

    def guarded(item: object) -> object:
        with lock:
            return item

    with pytest.raises(pickle.PicklingError, match=r"guarded \(test_errors.py, line \d+\).*`lock`"):
        mr.from_items([1]).map(lambda _: Path("started").touch()).map(guarded).write_lines("out")
    assert not list(Path().iterdir())


@pytest.mark.parametrize("fault", ["segfault", "kill", "outage"])
def test_a_fault_costs_one_attempt(fault: str) -> None:
    def fragile(number: int) -> int:
        with open("calls", "a") as log:
            print(number, file=log)
        if number == 3 and is_first_time():
            if fault == "segfault":
                ctypes.string_at(0)
            if fault == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise ConnectionError("no route")
        return number

    assert mr.from_items(range(8)).map(fragile).collect() == list(range(8))
    assert sorted(map(int, Path("calls").read_text().split())) == [0, 1, 2, 3, 3, 4, 5, 6, 7]


def test_a_crash_on_every_attempt_is_named() -> None:
    with mr.configure(max_attempts=2), pytest.raises(mr.JobError, match="SIGSEGV"):
        mr.from_items([0]).map(ctypes.string_at).count()


def test_a_bug_is_not_retried() -> None:
    with pytest.raises(ZeroDivisionError):
        mr.from_items([0]).map(lambda zero: is_first_time() and 1 / zero).count()


def test_failing_items_are_set_aside_up_to_a_limit() -> None:
    Path("a.txt").write_text("1 2\n3 x 4\n0 5\n")
    numbers = mr.read_lines("a.txt").flat_map(str.split).map(int)
    inverses = numbers.sort_by().map(lambda number: 60 // number)
    with mr.configure(skip_bad=2):
        summary = inverses.write_lines("out")
    assert lines_in("out") == ["60", "30", "20", "15", "12"]
    assert summary.counters["mr.skipped"] == 2
    listed = "\n".join(lines_in("out/_skipped"))
    assert "a.txt, line 2\tValueError" in listed and "for the item 'x'" in listed
    assert "ZeroDivisionError" in listed and "for the item 0" in listed

    with mr.configure(skip_bad=1), pytest.raises(mr.JobError, match="more than 1 .* `skip_bad=`"):
        inverses.count()
    Path("a.txt").write_text("x\ny\n")
    with mr.configure(skip_bad=1), pytest.raises(ValueError, match="'y'"):
        numbers.count()


@pytest.mark.parametrize("outage", [ConnectionError, TimeoutError, MemoryError])
def test_no_item_is_set_aside_for_an_outage(outage: type[Exception]) -> None:
    def fragile(number: int) -> int:
        if is_first_time():
            raise outage
        return number

    with mr.configure(skip_bad=5):
        assert mr.from_items([1, 2]).map(fragile).collect() == [1, 2]


def test_no_item_is_set_aside_for_an_exit() -> None:
    with mr.configure(skip_bad=5), pytest.raises(mr.JobError, match="SystemExit"):
        mr.from_items([1]).map(sys.exit).count()


def test_the_limit_counts_items_and_not_lines() -> None:
    Path("a.txt").write_text("a b 1\nc d 2\n")
    numbers = mr.read_lines("a.txt").flat_map(str.split).map(int)
    with mr.configure(skip_bad=4):
        assert numbers.write_lines("out").counters["mr.skipped"] == 4
    with mr.configure(skip_bad=3), pytest.raises((ValueError, mr.JobError), match=r"'d'|more than 3"):
        numbers.count()


def test_refusals_name_options_as_python_does() -> None:
    Path("out").mkdir()
    Path("out/mine.txt").touch()
    with pytest.raises((ValueError, mr.JobError), match="even `overwrite=True`"):
        mr.from_items([1]).write_lines("out", overwrite=True)

    Path("a.txt").write_text("1\nx\n")
    numbers = mr.read_lines("a.txt").map(int)
    for lines, message in ((1, "invalid literal"), (2, r"`split_size=` or `split_lines=`\.")):
        with (
            mr.configure(state="state", slots=1, split_lines=lines),
            pytest.raises(ValueError, match=message),
        ):
            numbers.write_lines("numbers")


def test_a_missing_package_is_named() -> None:
    with pytest.raises(ModuleNotFoundError, match="absent_package") as raised:
        mr.from_items(["absent_package"]).map(__import__).count()
    assert "requirements=" in shown(raised.value)
