import collections
import dataclasses
import datetime
import gzip
import json
from decimal import Decimal
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.compute
import pyarrow.parquet
import pytest
from conftest import lines_in

import mr

ROW = {
    "text": "é\n",
    "int": -(2**63),
    "float": 0.1,
    "bool": True,
    "bytes": b"\xff\0",
    "date": datetime.date(2024, 2, 29),
    "time": datetime.time(1, 2, 3, 500_000),
    "timestamp": datetime.datetime.fromisoformat("2024-02-29T23:59:58.000005"),
    "instant": datetime.datetime(2024, 2, 29, 1, tzinfo=datetime.timezone.utc),
    "decimal": Decimal("12.50"),
    "list": [1.5, None],
    "struct": {"name": "a", "days": [datetime.date(2000, 1, 1)], "size": 3},
}
ROWS = [ROW, dict.fromkeys(ROW)]


def test_json_is_read_as_python_reads_it() -> None:
    lines = [
        '{"a": [1, 2.5, null], "a\\u00e9": {}}',
        "123456789012345678901234567890",
        '"\\ud800"',
        "Infinity",
    ]
    Path("a.jsonl.gz").write_bytes(gzip.compress("\n\n".join(lines).encode()))
    assert mr.read_json("a.jsonl.gz").collect() == [json.loads(line) for line in lines]


def test_json_lines_need_not_be_alike() -> None:
    items = [{"a": 1}, {"b": {"c": [True, None]}, "a": "\n"}, [1.5, 10**50], "text", None]
    summary = mr.from_items(items).write_json("out")
    assert [json.loads(line) for line in lines_in("out")] == items
    assert summary.counters["mr.records_out"] == len(items)
    assert {path.suffix for path in Path("out").glob("mr-out-*")} == {".jsonl"}


def test_csv_is_read_as_dicts_of_text() -> None:
    Path("a.csv").write_text('name;note\n007;"a;\nb"\n\nx;\n')
    rows = mr.read_csv("a.csv", delimiter=";")
    assert rows.collect() == [{"name": "007", "note": "a;\nb"}, {"name": "x", "note": ""}]
    assert mr.read_csv("a.csv", columns=["name"], delimiter=";").take(1) == [{"name": "007"}]
    with pytest.raises(ValueError, match="cannot differ in delimiter="):
        rows.union(mr.read_csv("a.csv")).count()


def test_rows_are_dicts_tuples_or_classes() -> None:
    @dataclasses.dataclass
    class Sale:
        city: str
        total: int

    Named = collections.namedtuple("Named", "city total")
    for row in ({"city": "a,b", "total": 1}, Sale("a,b", 1), Named("a,b", 1)):
        mr.from_items([row]).write_csv("out", overwrite=True)
        assert lines_in("out") == ["city,total", '"a,b",1']
        mr.from_items([row]).write_csv("out", columns=["total"], overwrite=True)
        assert mr.read_csv("out").collect() == [{"total": "1"}]
    mr.from_items([("a", None)]).write_csv("out", overwrite=True)
    assert lines_in("out") == ["column1,column2", "a,"]
    with pytest.raises(mr.JobError, match="overwrite=True"):
        mr.from_items([1]).write_csv("out")


def test_lines_are_written_as_str_gives_them() -> None:
    mr.from_items(["a", 1.0, ("b", 2, None), b"c"]).write_lines("out")
    assert lines_in("out") == ["a", "1.0", "b\t2\tNone", "c"]


def test_files_are_read_as_they_are_stored() -> None:
    stored = gzip.compress(b"text")
    Path("a.gz").write_bytes(stored)
    assert mr.read_files(["a.gz"]).collect() == [("a.gz", stored)]


def test_parquet_keeps_its_types_in_both_directions() -> None:
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "a.parquet")
    assert mr.read_parquet("a.parquet").collect() == ROWS
    assert mr.read_parquet("a.parquet", columns=["date", "int"]).take(1) == [
        {"date": ROW["date"], "int": ROW["int"]}
    ]
    mr.read_parquet("a.parquet").write_parquet("out")
    assert pyarrow.parquet.read_table("out").to_pylist() == ROWS


@pytest.mark.parametrize(
    ("format", "expected"), [("lines", ["1"]), ("json", ['{"n":1}']), ("csv", ["n", "1"])]
)
def test_a_column_names_folders(format: str, expected: list[str]) -> None:
    write = getattr(mr.from_items([("a/b", 1), (None, 2)]), f"write_{format}")
    write("out", columns=["key", "n"], partition_by="key")
    assert lines_in("out/key=a%2Fb") == expected
    assert Path("out/key=__HIVE_DEFAULT_PARTITION__").is_dir()


def test_a_function_takes_pyarrow_batches() -> None:
    def doubled(batch: Any) -> Any:
        assert isinstance(batch, pyarrow.RecordBatch) and len(batch) <= 3
        return pyarrow.table({"day": batch["day"], "n": pyarrow.compute.multiply(batch["n"], 2)})

    rows = mr.from_items([{"day": "x", "n": n} for n in range(50)])
    rows.write_parquet("in", partition_by="day")
    for source in (rows, mr.read_parquet("in")):
        mapped = source.map_batches(doubled, 3, format="pyarrow")
        assert mapped.collect() == [{"day": "x", "n": 2 * n} for n in range(50)]


def test_a_value_that_cannot_be_written_is_named() -> None:
    with pytest.raises(TypeError, match="type complex cannot be written"):
        mr.from_items([{"a": 1j}]).write_json("out")
    assert not Path("out").exists()
