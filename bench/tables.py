#!/usr/bin/env python3
"""Time `group`, `join` and `sort --by` against DuckDB, and fail if their answers differ."""

import argparse
import json
import resource
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import duckdb

# The bytes of a row of the sales as CSV, and how many rows a user has.
ROW_BYTES = 50
ROWS_PER_USER = 5
AGGREGATES = "--count --sum cents --mean cents --max cents"
SELECTED = "count(*), sum(cents)::bigint, avg(cents), max(cents)"


@dataclass
class Case:
    """Both write the format that they read. `{sales}` and the like stand for files."""

    arguments: str
    query: str


CASES = {
    "group-few": Case(
        "group --by shop --sum cents {sales}", "select shop, sum(cents) from '{sales}' group by 1"
    ),
    "group-many": Case(
        "group --by who --sum cents {sales}", "select who, sum(cents) from '{sales}' group by 1"
    ),
    "group-wide": Case(
        f"group --by shop,kind {AGGREGATES} {{sales}}",
        f"select shop, kind, {SELECTED} from '{{sales}}' group by 1, 2",
    ),
    "group-distinct": Case(
        "group --by kind --distinct who {sales}", "select kind, count(distinct who) from '{sales}' group by 1"
    ),
    "join-small": Case("join --on shop {sales} {shops}", "from '{sales}' join '{shops}' using (shop)"),
    "join-large": Case("join --on who {sales} {users}", "from '{sales}' join '{users}' using (who)"),
    "sort": Case("sort --by cents:desc,id {sales}", "from '{sales}' order by cents desc, id"),
    "sort-limit": Case(
        "sort --by cents:desc,id --limit 100 {sales}", "from '{sales}' order by cents desc, id limit 100"
    ),
}


def generate(work: Path, megabytes: int, kind: str) -> dict[str, Path]:
    """The files of each table, written on first use."""
    rows = megabytes * 10**6 // ROW_BYTES
    users = rows // ROWS_PER_USER
    queries = {
        "sales": f"""select range as id, 'user-' || hash(range, 1) % {users} as who,
            'shop-' || hash(range, 2) % 200 as shop,
            ['card', 'cash', 'gift voucher', 'bank transfer'][1 + (hash(range, 3) % 4)::int] as kind,
            (hash(range, 4) % 100000)::bigint as cents from range({rows})""",
        "users": f"select 'user-' || range as who, (hash(range) % 90)::bigint as age from range({users})",
        "shops": "select 'shop-' || range as shop, 'city-' || range % 17 as city from range(200)",
    }
    files = {name: work / f"{name}-{megabytes}mb.{kind}" for name in queries}
    for name, file in files.items():
        if not file.exists():
            draft = work / f"draft.{kind}"
            duckdb.sql(f"copy ({queries[name]}) to '{draft}'")
            draft.rename(file)
    return files


def measure(command: list[str]) -> tuple[float, float]:
    """The seconds that a command takes on the clock, and on the processors."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    start = time.perf_counter()
    subprocess.run(command, check=True)
    seconds = time.perf_counter() - start
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def digest(files: str, is_ordered: bool) -> object:
    """The number of rows and a sum of their hashes, with every number as a float."""
    table = duckdb.sql(f"from '{files}'")
    assert table is not None
    values = [
        f'"{name}"' if str(kind) == "VARCHAR" else f'"{name}"::double::float'
        for name, kind in zip(table.columns, table.types)
    ]
    if is_ordered:
        values.append("row_number() over ()")
    return table.select(f"hash({', '.join(values)}) as hashed").aggregate("count(*), sum(hashed)").fetchall()


def compare(name: str, kind: str, args: argparse.Namespace) -> None:
    files = generate(args.work, args.mb, kind)
    ours = args.work / "ours"
    theirs = args.work / f"theirs.{kind}"
    arguments = [word.format(**files) for word in CASES[name].arguments.split()]
    query = f"set enable_progress_bar = false; copy ({CASES[name].query.format(**files)}) to '{theirs}'"
    commands = {
        "mr": [str(args.mr), "run", *arguments, "-o", str(ours), "--quiet"],
        "duckdb": [sys.executable, "-c", "import duckdb, sys; duckdb.sql(sys.argv[1])", query],
    }
    times: dict[str, list[tuple[float, float]]] = {engine: [] for engine in commands}
    for _ in range(args.runs):
        shutil.rmtree(ours, ignore_errors=True)
        theirs.unlink(missing_ok=True)
        for engine, command in commands.items():
            times[engine].append(measure(command))
    is_ordered = name.startswith("sort")
    if digest(f"{ours}/*.{kind}", is_ordered) != digest(str(theirs), is_ordered):
        sys.exit(f"the answers to {name} on {kind} differ")
    shutil.rmtree(ours)
    theirs.unlink()
    for engine, runs in times.items():
        seconds, processor = (round(statistics.median(column), 2) for column in zip(*runs))
        row = {"job": name, "format": kind, "engine": engine, "seconds": seconds, "processor": processor}
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mr", type=Path, required=True)
    parser.add_argument("--work", type=Path, default=Path("/dev/shm/mr-bench"))
    parser.add_argument("--mb", type=int, default=1000, help="about how large the sales are as CSV")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--jobs", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--formats", nargs="+", choices=["csv", "parquet"], default=["csv", "parquet"])
    args = parser.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for kind in args.formats:
        for name in args.jobs:
            compare(name, kind, args)
