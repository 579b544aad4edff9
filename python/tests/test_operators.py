import collections
import operator
import os
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pytest
from conftest import run_script

import mr


def test_words_are_counted() -> None:
    Path("a.txt").write_text("to be or\nnot to be\n")
    counts = (
        mr.read_lines("a.txt").flat_map(str.split).map(lambda word: (word, 1)).reduce_by_key(operator.add)
    )
    assert dict(counts.collect()) == {"to": 2, "be": 2, "or": 1, "not": 1}
    assert counts.count() == 4


def test_an_empty_set_goes_through_every_operator() -> None:
    Path("empty.txt").touch()
    sources: list[mr.Dataset[Any]] = [mr.from_items([]), mr.read_lines("empty.txt")]
    for empty in sources:
        assert empty.collect() == []
        assert empty.count() == 0
        assert empty.reduce_by_key(max).join(empty).group_by_key().distinct().sort_by().top(3).take(2) == []
        assert empty.checkpoint().collect() == []


def test_take_ends_an_endless_generator() -> None:
    def endless(start: int) -> Iterator[int]:
        while True:
            yield start
            start += 1

    assert mr.from_items([5]).flat_map(endless).take(3) == [5, 6, 7]
    assert mr.from_items([5]).take(0) == []


def test_integers_do_not_overflow() -> None:
    pairs = mr.from_items([("up", 2**62)] * 40 + [("down", -(2**63))] * 3 + [("mixed", 1), ("mixed", 0.5)])
    assert dict(pairs.reduce_by_key(operator.add).collect()) == {
        "up": 40 * 2**62,
        "down": -3 * 2**63,
        "mixed": 1.5,
    }


def test_values_are_folded_in_order() -> None:
    pairs = mr.from_items((number % 2, [number]) for number in range(100))
    assert dict(pairs.reduce_by_key(operator.add).collect()) == {
        0: [*range(0, 100, 2)],
        1: [*range(1, 100, 2)],
    }


def test_any_picklable_value_crosses_a_shuffle() -> None:
    loop: list[Any] = []
    loop.append(loop)
    values = [
        collections.Counter("aab"),
        {1, 2},
        10**40,
        "\ud800",
        bytearray(b"x"),
        1j,
        {(1, None): [b"", -0.5]},
    ]
    [(_, grouped)] = mr.from_items([*values, loop]).map(lambda value: (0, value)).group_by_key().collect()
    assert [(type(value), value) for value in grouped[:-1]] == [(type(value), value) for value in values]
    copy: Any = grouped[-1]
    assert copy[0] is copy


def test_a_function_cannot_change_the_list_that_its_item_came_from() -> None:
    def grow(item: list[int]) -> list[int]:
        item.append(0)
        return item

    items = mr.from_items([[1]])
    with mr.configure(slots=1):
        assert items.map(grow).union(items).collect() == [[1, 0], [1]]


def test_a_class_is_built_once_in_each_executor_and_keeps_its_thread() -> None:
    class Model:
        def __init__(self) -> None:
            self.database = sqlite3.connect(":memory:")
            with open("builds", "a") as log:
                print(os.getpid(), file=log)

        def __call__(self, number: int) -> Any:
            return self.database.execute("select ? * 2", (number,)).fetchone()[0]

    assert mr.from_items(range(50)).map(Model).map(Model).map(str).collect() == [
        str(4 * n) for n in range(50)
    ]
    builds = Path("builds").read_text().split()
    assert len(builds) == len(set(builds)) <= 2


def test_batches_have_at_most_their_size() -> None:
    Path("a.txt").write_text("x\n" * 25)
    assert mr.read_lines("a.txt").map_batches(lambda batch: [len(batch)], 10).collect() == [10, 10, 5]


def test_no_function_is_called_twice_for_an_item() -> None:
    def paid(line: str) -> int:
        with open("calls", "a") as log:
            print(line, file=log)
        return int(line)

    Path("a.txt").write_text("".join(f"{number}\n" for number in range(500, 0, -1)))
    numbers = mr.read_lines("a.txt").map(paid)
    with mr.configure(reducers=3):
        assert numbers.sort_by().collect() == list(range(1, 501))
        assert numbers.union(numbers.filter(lambda number: number > 400)).count() == 600
    assert len(Path("calls").read_text().split()) == 2 * 500


def test_a_checkpoint_is_computed_once_and_removed_with_its_set() -> None:
    with mr.configure(dir="scratch"):
        kept = mr.from_items(range(5)).map(lambda _: os.urandom(8)).checkpoint()
        assert kept.collect() == kept.map(bytes).collect()
        assert list(Path("scratch").rglob("checkpoint"))
        del kept
        assert not list(Path("scratch").rglob("checkpoint"))


def test_the_values_of_a_key_may_exceed_memory() -> None:
    count = 300_000

    def describe(group: tuple[int, Sequence[bytes]]) -> tuple[Any, ...]:
        values = group[1]
        total = sum(int(value) for value in values)
        status = Path("/proc/self/status").read_text()
        peak = int(status.partition("VmHWM:")[2].split()[0]) << 10
        return type(values), len(values), total, int(values[-1]), [int(value) for value in values[5:7]], peak

    pairs = mr.from_items([0]).flat_map(lambda key: ((key, b"%1000d" % number) for number in range(count)))
    with mr.configure(memory="32M"):
        [(*facts, peak)] = pairs.group_by_key().map(describe).collect()
    assert facts == [mr.SpilledValues, count, sum(range(count)), count - 1, [5, 6]]
    assert peak < count * 1000 / 3


def test_a_script_needs_no_guard_and_may_use_its_own_classes_and_modules() -> None:
    Path("helper.py").write_text("def double(number):\n    return 2 * number\n")
    printed = run_script("""
        import collections, dataclasses, enum, helper

        Point = collections.namedtuple("Point", "x y")
        Side = enum.Enum("Side", "LEFT RIGHT")

        @dataclasses.dataclass(frozen=True)
        class Box:
            side: Side

        def pair(number):
            print("saw", number)
            return Box(Side.LEFT), Point(helper.double(number), 0)

        kept = mr.from_items([1, 2]).map(pair).checkpoint()
        assert kept.group_by_key().collect() == [(Box(Side.LEFT), [Point(2, 0), Point(4, 0)])]
        assert type(kept.collect()[0][1]) is Point
    """)
    assert sorted(printed.splitlines()) == ["saw 1", "saw 2"]


def test_child_workers_run_a_job() -> None:
    with mr.configure(workers=2, slots=1):
        assert dict(mr.from_items(range(10)).map(lambda n: (n % 2, n)).reduce_by_key(max).collect()) == {
            0: 8,
            1: 9,
        }


def test_wrong_arguments_are_refused_at_once() -> None:
    items: Any = mr.from_items([1])
    with pytest.raises(TypeError, match="map takes a function"):
        items.map(3)
    with pytest.raises(ValueError, match="how must be one of"):
        items.join(items, how="outer")
    with pytest.raises(TypeError, match="no setting 'slot'"):
        mr.configure(slot=1)  # type: ignore[call-arg]
    with mr.configure(memory="much"), pytest.raises(ValueError, match="memory="):
        items.count()
    with pytest.raises(mr.JobError, match="absent.txt"):
        mr.read_lines("absent.txt").count()


def test_the_items_of_a_list_are_counted_as_read() -> None:
    summary = mr.from_items(range(1000)).write_lines("out")
    assert summary.counters["mr.records_in"] == 1000
