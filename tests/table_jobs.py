"""Compares `group`, `join` and `sort --by` with DuckDB on random tables.

The arguments are the first seed and the number of seeds. It works in the current folder, and $MR names
the command.
"""

import json
import os
import random
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

Row = tuple[Any, ...]
FORMATS = ["csv", "tsv", "jsonl", "parquet"]
TYPES = {"word": pa.string(), "id": pa.int64(), "price": pa.decimal128(18, 2), "note": pa.string()}
# No text looks like a number, since DuckDB would not compare it as one.
LETTERS = ["a", "B", "é", "😀", "語", " ", ",", '"', "\t", "\n", "\\"]
database = duckdb.connect()


@dataclass
class Case:
    arguments: str
    query: str
    is_ordered: bool = False


def random_table(rng: random.Random, rows: int) -> Any:
    def text() -> str:
        return "".join(rng.choices(LETTERS, k=rng.choice([0, 1, 1, 2, 2, 3, 300])))

    makers = {
        "word": text,
        "id": lambda: rng.choice([rng.randint(-20, 20), rng.randint(-(2**63), 2**63 - 1)]),
        "price": lambda: Decimal(rng.randint(-(10 ** rng.randint(1, 17)), 10**5)) / 100,
        "note": text,
    }
    columns = {}
    for name, make in makers.items():
        hot = make()
        weights = [rng.choice([0, 1, 5]), rng.choice([0, 5]), 5]
        columns[name] = [rng.choices([None, hot, make()], weights)[0] for _ in range(rows)]
    return pa.table(columns, pa.schema(TYPES))


def delimited_field(value: Any, rng: random.Random) -> str:
    if isinstance(value, str) and (not value.isalpha() or rng.random() < 0.2):
        return '"' + value.replace('"', '""') + '"'
    return "" if value is None else str(value)


def json_line(row: dict[str, Any], keeps_nulls: bool) -> str:
    members = []
    for name, value in row.items():
        if value is not None or keeps_nulls:
            members.append(f'"{name}": {value if isinstance(value, Decimal) else json.dumps(value)}')
    return "{" + ", ".join(members) + "}\n"


def write_input(name: str, table: Any, kind: str, rng: random.Random) -> None:
    """Makes a folder and a table of DuckDB. Later files have their columns in another order."""
    database.register("source", table.append_column("place", pa.array(range(len(table)), pa.int64())))
    database.execute(f"create or replace table {name} as from source")
    shutil.rmtree(name, ignore_errors=True)
    Path(name).mkdir()
    cut = rng.randint(min(1, len(table)), len(table))
    later = table[cut:].select(rng.sample(table.column_names, len(TYPES)))
    for number, part in enumerate([table[:cut], later]):
        path = Path(name, f"{number}.{kind}")
        rows = part.to_pylist()
        if kind == "parquet":
            pq.write_table(part, path, row_group_size=100)
        elif kind == "jsonl":
            path.write_text("".join(json_line(row, place == 0) for place, row in enumerate(rows)))
        else:
            lines = [part.column_names, *([delimited_field(v, rng) for v in row.values()] for row in rows)]
            delimiter = "," if kind == "csv" else "\t"
            path.write_text("".join(delimiter.join(line) + "\n" for line in lines))


def group_case(rng: random.Random) -> Case:
    by = ",".join(rng.sample(list(TYPES), rng.randint(1, 3)))
    choices = [("--count", "count(*)")]
    for column in TYPES:
        choices.append((f"--distinct {column}", f"count(distinct {column})"))
        choices += [(f"--{name} {column}", f"{name}({column})") for name in ["min", "max"]]
    for column in ["id", "price"]:
        choices.append((f"--sum {column}", f"sum({column})"))
        # DuckDB rounds twice, so `comparable` divides.
        choices.append((f"--mean {column}", f"[sum({column}), count({column})]"))
    chosen = rng.sample(choices, rng.choice([0, 1, 1, 2, 4, 8]))
    arguments = " ".join([f"group one --by {by}", *(option for option, _ in chosen)])
    query = ", ".join([f"select {by}", *(value for _, value in chosen)]) + f" from one group by {by}"
    if not chosen or chosen[0][0].startswith("--mean") or rng.random() < 0.6:
        return Case(arguments, query)
    top = rng.choice([1, 5, 1000])
    return Case(f"{arguments} --top {top}", f"{query} order by {chosen[0][1]} desc, {by} limit {top}", True)


def join_case(rng: random.Random) -> Case:
    on = rng.choice([["word"], ["id"], ["price"], ["word", "id"]])
    right_on = [rng.choice(["word", "note"]) if name == "word" else name for name in on]
    how = rng.choice(["inner", "left", "full", "semi", "anti"])
    pairs = dict(zip(on, right_on))
    columns = [f"one.{name}" for name in TYPES]
    if how == "full":
        columns = [f"coalesce(one.{n}, two.{pairs[n]})" if n in pairs else f"one.{n}" for n in TYPES]
    if how not in ["semi", "anti"]:
        columns += [f"two.{name}" for name in TYPES if name not in right_on]
    condition = " and ".join(f"one.{own} = two.{other}" for own, other in pairs.items())
    return Case(
        f"join one two --on {','.join(on)} --right-on {','.join(right_on)} --how {how}",
        f"select {', '.join(columns)} from one {how} join two on {condition}",
    )


def sort_case(rng: random.Random) -> Case:
    is_unique = rng.random() < 0.3
    # Only different rows have no order among equals, so those are sorted by every column.
    names = rng.sample(list(TYPES), len(TYPES) if is_unique else rng.randint(1, 3))
    by = ",".join(name + rng.choice(["", ":desc"]) for name in names)
    arguments = f"sort one --by {by}"
    query = f"{', '.join(TYPES)} from one order by {by.replace(':', ' ')}"
    if is_unique:
        case = Case(f"{arguments} --unique", f"select distinct {query}", True)
    else:
        case = Case(arguments, f"select {query}, place", True)
    if rng.random() < 0.4:
        limit = rng.choice([0, 1, 7, 5000])
        case.arguments += f" --limit {limit}"
        case.query += f" limit {limit}"
    return case


def read_output(path: Path) -> list[Row]:
    if path.suffix == ".parquet":
        return [tuple(row.values()) for row in pq.read_table(path).to_pylist()]
    text = path.read_bytes().decode()
    if path.suffix == ".jsonl":
        return [tuple(json.loads(line, parse_float=Decimal).values()) for line in text.split("\n")[:-1]]
    delimiter = "," if path.suffix == ".csv" else "\t"
    columns = dict.fromkeys(text.split("\n")[0].split(delimiter), "varchar")
    options = "header = true, auto_detect = false, quote = '\"', escape = '\"', allow_quoted_nulls = false"
    query = f"from read_csv('{path}', delim = '{delimiter}', columns = {columns}, {options})"
    return database.sql(query).fetchall()


def comparable(row: Row, doubles: set[int]) -> Row:
    """The row with each number in one type, whether it was written as text or not."""
    values = []
    for index, value in enumerate(row):
        if isinstance(value, list):
            total, count = value
            value = float(Fraction(total) / int(count)) if count else None
        if isinstance(value, float):
            value = Decimal(repr(value))
        if isinstance(value, str) and value.lstrip("-")[:1].isdigit():
            value = Decimal(value)
        values.append(float(value) if index in doubles and isinstance(value, Decimal) else value)
    return tuple(values)


def check(seed: int) -> None:
    rng = random.Random(seed)
    kinds = {name: rng.choice(FORMATS) for name in ["one", "two"]}
    for name, most in [("one", 1500), ("two", 60)]:
        # JSON Lines without a row has no columns.
        rows = rng.choice([int(kinds[name] == "jsonl"), 5, most, most, most])
        write_input(name, random_table(rng, rows), kinds[name], rng)
    for case in [group_case(rng), group_case(rng), join_case(rng), sort_case(rng)]:
        written = rng.choice([None, *FORMATS])
        arguments = f"{case.arguments} -o out --overwrite --quiet --reducers {rng.choice([1, 3])}"
        arguments += f" --split-size {rng.choice(['20K', '1M'])} {rng.choice(['', '', '--workers 2'])}"
        if written:
            arguments += f" --format {written}"
        if "tsv" in kinds.values():
            arguments += " --quotes doubled"
        described = f"seed {seed}, {kinds}: mr run {arguments}"
        ran = subprocess.run([os.environ["MR"], "run", *arguments.split()], check=False)
        assert ran.returncode == 0, described

        files = sorted(Path("out").glob("mr-out-*"))
        assert {file.suffix for file in files} == {f".{written or kinds['one']}"}, described
        answer = database.sql(case.query).fetchall()
        # Only means may be rounded.
        doubles = {index for row in answer for index, value in enumerate(row) if isinstance(value, list)}
        expected = [comparable(row, doubles) for row in answer]
        found = [comparable(row, doubles) for file in files for row in read_output(file)]
        lacking = list(Counter(expected) - Counter(found))
        extra = list(Counter(found) - Counter(expected))
        assert not lacking and not extra, f"{described} lacks {lacking[:2]} and adds {extra[:2]}"
        assert not case.is_ordered or found == expected, f"{described} has another order"


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    for seed in range(first, first + count):
        check(seed)
    print(f"{count} seeds agree")
