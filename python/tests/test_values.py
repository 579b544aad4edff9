"""What becomes of values between a function and a file."""

import ast
import operator
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow.parquet
import pytest
from conftest import lines_in

import mr


def in_tasks(items: list[Any], cut: str) -> mr.Dataset[Any]:
    """The items in one task, or in a task each."""
    return mr.from_items(items) if cut == "apart" else mr.from_items([items]).flat_map(lambda all: all)


CUTS = pytest.mark.parametrize("cut", ["apart", "together"])


@CUTS
def test_csv_has_one_header_for_all_files(cut: str) -> None:
    in_tasks([(number, "") for number in range(9)], cut).write_csv("tuples")
    assert mr.read_csv("tuples").collect() == [{"column1": str(n), "column2": ""} for n in range(9)]
    in_tasks([{"a": 1}, {"b": "x,", "a": [2]}, {"c": None}], cut).write_csv("dicts")
    assert {path.read_text().splitlines()[0] for path in Path("dicts").glob("*.csv")} == {"a,b,c"}
    assert [line for line in lines_in("dicts") if line != "a,b,c"] == ["1,,", '[2],"x,",', ",,"]


@CUTS
@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([None, 2], [None, 2]),
        ([None, None], [None, None]),
        ([1, 2.5], [1.0, 2.5]),
        ([1, 2**53 + 1, 2**70], [Decimal(1), Decimal(2**53 + 1), Decimal(2**70)]),
        ([[], [1], [0.5]], [[], [1.0], [0.5]]),
        ([{"x": 1}, {"y": ""}], [{"x": 1, "y": None}, {"x": None, "y": ""}]),
        ([{}, {1: 2}], [[], [(1, 2)]]),
    ],
)
def test_parquet_has_one_schema_for_all_files(cut: str, values: list[Any], expected: list[Any]) -> None:
    in_tasks([{"a": value} for value in values] + [{"b": 3}], cut).write_parquet("out")
    schemas = [pyarrow.parquet.read_schema(path) for path in Path("out").glob("*.parquet")]
    assert all(schema == schemas[0] for schema in schemas)
    rows = [{"a": value, "b": None} for value in expected] + [{"a": None, "b": 3}]
    assert repr(pyarrow.parquet.read_table("out").to_pylist()) == repr(rows)


@CUTS
@pytest.mark.parametrize("values", [[0.5, 2**53 + 1], ["x", 1], [[1], [True]]])
def test_values_that_no_type_holds_are_refused_with_columns_to_use(cut: str, values: list[Any]) -> None:
    rows = in_tasks([{"n": 1, "a": value} for value in values], cut)
    with pytest.raises(mr.JobError, match='the column "a" has') as raised:
        rows.write_parquet("out")
    assert not Path("out").exists()
    rows.write_parquet(
        "out", columns=ast.literal_eval(str(raised.value).partition("columns=")[2].splitlines()[0])
    )
    assert mr.read_parquet("out").collect() == [{"n": 1, "a": str(value).lower()} for value in values]


@pytest.mark.parametrize("format", ["lines", "json", "csv", "parquet"])
def test_a_column_that_no_item_has_needs_a_type(format: str) -> None:
    write = getattr(mr.from_items([{"a": 1}, {"b": None}]), f"write_{format}")
    with pytest.raises(mr.JobError, match='"typo", which no item has'):
        write("out", columns=["a", "typo"])
    for columns in (["a", "b", "c:int"], ["a:int", "c:int"]):
        assert write("out", columns=columns, overwrite=True).counters["mr.records_out"] == 2


def test_a_table_keeps_its_order_and_calls_a_function_once() -> None:
    def noted(number: int) -> dict[str, int]:
        with open("calls", "a") as calls:
            calls.write(".")
        return {"n": number}

    mr.from_items(range(500)).sort_by(reverse=True).map(noted).write_parquet("out")
    assert mr.read_parquet("out").collect() == [{"n": number} for number in reversed(range(500))]
    assert Path("calls").read_text() == "." * 500


def test_a_large_group_behaves_as_its_list() -> None:
    values = [f"{number:100}" for number in range(10_000)]
    groups = mr.from_items([0]).flat_map(lambda key: ((key, value) for value in values)).group_by_key()

    def compare(group: Any) -> list[bool]:
        spilled = group[1]
        return [
            isinstance(spilled, mr.SpilledValues),
            spilled == values and values == spilled and spilled != values[:-1] and spilled != tuple(values),
            values[:-1] < spilled <= values and spilled < ["x"],
            spilled + ["x"] == values + ["x"] and ["x"] + spilled == ["x"] + values,
        ]

    assert groups.map(compare).collect() == [[True] * 4]
    assert groups.union(mr.from_items([(0, values)])).distinct().count() == 1
    for shape in (lambda group: group, lambda group: group[1], lambda group: {"values": group[1]}):
        for format in ("lines", "json", "csv"):
            getattr(groups.map(shape), f"write_{format}")("spilled", overwrite=True)
            getattr(mr.from_items([shape((0, values))]), f"write_{format}")("listed", overwrite=True)
            assert lines_in("spilled") == lines_in("listed")


def test_a_value_that_waits_stays_as_it_was_emitted() -> None:
    def reusing(key: str) -> Iterator[tuple[str, list[Any]]]:
        numbers: set[int] = set()
        row = {"n": 0, "numbers": numbers}
        value = [row]
        for number in range(3):
            row["n"] = number
            numbers.add(number)
            yield key, value

    async def same(item: Any) -> Any:
        return item

    rows = [{"n": number, "numbers": set(range(number + 1))} for number in range(3)]
    pairs = mr.from_items(["k"]).flat_map(reusing)
    assert pairs.reduce_by_key(operator.add).collect() == [("k", rows)]
    assert pairs.map_batches(list).collect() == pairs.map(same).collect() == [("k", [row]) for row in rows]
    with mr.configure(skip_bad=1):
        assert pairs.collect() == [("k", [row]) for row in rows]


@pytest.mark.parametrize("method", ["map", "filter", "flat_map", "map_batches"])
def test_a_coroutine_that_nothing_awaits_is_refused(method: str) -> None:
    async def odd(number: int) -> bool:
        return number % 2 == 1

    with mr.configure(skip_bad=5), pytest.raises(TypeError, match="returned a coroutine"):
        getattr(mr.from_items([1, 2]), method)(lambda number: odd(number)).count()


def test_one_value_is_not_taken_for_its_parts() -> None:
    with pytest.raises(TypeError, match="returned a dict"):
        mr.from_items([1]).map_batches(lambda batch: {"a": batch}).collect()
    with pytest.raises(TypeError, match="returned a str"):
        mr.from_items([1]).map_batches(str).collect()
    with pytest.raises(TypeError, match="read_lines"):
        mr.from_items("log.txt")


def test_nothing_is_emitted_of_an_item_that_is_set_aside() -> None:
    def count_to(end: int) -> Iterator[int]:
        yield from range(end)
        if end % 2:
            raise ValueError("odd")

    with mr.configure(skip_bad=1):
        summary = mr.from_items([2, 3, 10_002]).flat_map(count_to).write_lines("out")
        assert lines_in("out") == [str(number) for number in [0, 1, *range(10_002)]]
        assert summary.counters["mr.skipped"] == 1
        with pytest.raises(ValueError, match="odd"):
            mr.from_items([10_001]).flat_map(count_to).count()
