"""Writes and reads tables with pyarrow and DuckDB, for tests/it/table_files/peers.rs.

The first argument names a function, which works in the current folder. $MR names the command.
"""

import datetime as dt
import os
import random
import subprocess
import sys
from collections.abc import Callable
from decimal import Decimal
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.csv
import pyarrow.dataset
import pyarrow.json
import pyarrow.parquet as pq

ROWS = 300
KEYS = ["../x", "a/b", "", "NULL", "a=b%2F", "é +", 'q"uo,te', "tab\there", "two\nlines"]


def mr(arguments: str) -> None:
    subprocess.run([os.environ["MR"], "run", *arguments.split()], check=True)


def every_type() -> Any:
    rng = random.Random(1)

    def text() -> str:
        return "".join(rng.choices(' "\n\t\\,é1😀', k=rng.randrange(5)))

    def integers(bits: int, signed: bool) -> Callable[[], int]:
        least = -(1 << bits - 1) if signed else 0
        most = least + (1 << bits) - 1
        return lambda: rng.choice([least, most, rng.randint(least, most)])

    def double() -> float:
        return rng.choice([rng.random() * 10.0 ** rng.randint(-300, 300), -0.0, float("inf")])

    def decimals(digits: int, scale: int) -> Callable[[], Decimal]:
        return lambda: Decimal(f"{rng.randrange(1 - 10**digits, 10**digits)}e-{scale}")

    def maybe(make: Callable[[], Any]) -> Any:
        return None if rng.random() < 0.2 else make()

    def several(make: Callable[[], Any]) -> list[Any]:
        return [maybe(make) for _ in range(rng.randrange(3))]

    def instant() -> int:
        return rng.randrange(-(10**12), 10**12)

    agent = pa.struct([("os", pa.string()), ("days", pa.list_(pa.date32())), ("raw", pa.binary())])

    def an_agent() -> dict[str, Any]:
        days = several(lambda: rng.randrange(20_000))
        return {"os": maybe(text), "days": days, "raw": maybe(lambda: rng.randbytes(2))}

    makers: list[tuple[Any, Callable[[], Any]]] = [
        *((getattr(pa, f"int{bits}")(), integers(bits, True)) for bits in (8, 16, 32, 64)),
        *((getattr(pa, f"uint{bits}")(), integers(bits, False)) for bits in (8, 16, 32, 64)),
        (pa.bool_(), lambda: rng.random() < 0.5),
        (pa.float32(), rng.random),
        (pa.float64(), double),
        (pa.string(), text),
        (pa.large_string(), text),
        (pa.binary(), lambda: rng.randbytes(rng.randrange(4))),
        (pa.binary(3), lambda: rng.randbytes(3)),
        (pa.decimal128(4, 2), decimals(4, 2)),
        (pa.decimal128(18, 0), decimals(18, 0)),
        (pa.decimal128(38, 20), decimals(38, 20)),
        (pa.date32(), lambda: rng.randrange(-700_000, 2_900_000)),
        (pa.time32("ms"), lambda: rng.randrange(86_400_000)),
        (pa.time64("us"), lambda: rng.randrange(86_400_000_000)),
        (pa.timestamp("ms"), instant),
        (pa.timestamp("us", "UTC"), instant),
        (pa.timestamp("ns"), instant),
        (pa.list_(pa.list_(pa.float64())), lambda: several(lambda: several(double))),
        (pa.list_(pa.decimal128(38, 20)), lambda: several(decimals(38, 20))),
        (agent, an_agent),
        (pa.list_(agent), lambda: several(an_agent)),
        (pa.map_(pa.int32(), pa.string()), lambda: [(key, maybe(text)) for key in range(rng.randrange(3))]),
    ]
    columns = [pa.array([maybe(make) for _ in range(ROWS)], kind) for kind, make in makers]
    return pa.table(columns, names=[f"c{index}" for index in range(len(columns))])


def write_every_type() -> None:
    table = every_type()
    Path("theirs").mkdir()
    for index, codec in enumerate(["none", "snappy", "gzip", "brotli", "lz4", "zstd"]):
        pq.write_table(
            table,
            f"theirs/pyarrow-{codec}.parquet",
            compression=codec,
            row_group_size=70,
            data_page_size=100,
            write_batch_size=10,
            use_dictionary=index % 3 > 0,
            data_page_version=["1.0", "2.0"][index % 2],
        )
    for index, codec in enumerate(["uncompressed", "snappy", "gzip", "brotli", "lz4", "zstd"]):
        options = f"compression {codec}, parquet_version v{index % 2 + 1}"
        # In version 2, DuckDB writes extreme 32-bit integers in a way that pyarrow refuses too.
        columns = table.drop_columns(["c2", "c6"]) if index % 2 else table
        duckdb.from_arrow(columns).query("t", f"copy t to 'theirs/duckdb-{codec}.parquet' ({options})")


def compare_copies() -> None:
    files = sorted(Path("theirs").iterdir())
    for theirs in files:
        [ours] = (Path("ours") / theirs.name).glob("*.parquet")
        expected = pq.read_table(theirs)
        copy = pq.read_table(ours)
        for name in expected.column_names:
            # mr writes wider integers and finer times, and a cast back fails if it loses anything.
            assert copy[name].cast(expected[name].type).equals(expected[name]), (theirs, name)
        assert duckdb.execute(f"select count(*) from '{ours}'").fetchall() == [(ROWS,)]
        assert duckdb.execute(
            f"select count(*) from (from '{theirs}' except all from '{ours}')"
        ).fetchall() == [(0,)]
    print(len(files), "copies")


def write_known_values() -> None:
    duckdb.sql("""
        copy (select -0.5::decimal(9, 2) price, date '9999-12-31' as day,
                     timestamp '1969-12-31 23:59:59.25' as at, timestamptz '2024-03-01 00:00:00+02' utc,
                     uuid '00112233-4455-6677-8899-aabbccddeeff' id, 'ab'::blob as blob,
                     map {7: [1, null]} counts, {'os': 'a"b'} agent) to 'known.parquet';
        copy (select 'a' k, 1 v, interval 1 day span, 1::variant as "any") to 'unreadable.parquet';
    """)
    late = pa.table({"at": [dt.datetime.fromisoformat("9999-12-31 01:02:03")]})
    pq.write_table(late, "int96.parquet", use_deprecated_int96_timestamps=True)
    pq.write_table(pa.table({"v": [Decimal("1" * 60 + ".5")]}), "wide.parquet")
    agents = pa.array([{"os": "mac"}, None], pa.struct([pa.field("os", pa.string(), nullable=False)]))
    pq.write_table(pa.table({"agent": agents, "v": [1, 2]}), "required.parquet")
    pq.write_table(pa.table([[1], [2]], names=["a", "a"]), "twice.parquet")
    flipped = Path("flipped.parquet")
    pq.write_table(pa.table({"k": ["abcdefgh"]}), flipped, compression="none", write_page_checksum=True)
    flipped.write_bytes(flipped.read_bytes().replace(b"abcdefgh", b"abcdefgX", 1))


def exchange_folders_and_text() -> None:
    rows: list[tuple[str | None, int]] = [(key, number) for number, key in enumerate(KEYS)]
    table = pa.table({"k": KEYS, "v": range(len(KEYS))})
    hive = pa.dataset.partitioning(pa.schema([("k", pa.string())]), flavor="hive")
    pa.dataset.write_dataset(table, "pyarrow", format="parquet", partitioning=hive)
    for extension in ["parquet", "csv"]:
        copy = f"copy t to 'duckdb-{extension}' (format {extension}, partition_by k)"
        duckdb.from_arrow(table).query("t", copy)
    duckdb.from_arrow(table).query("t", "copy t to 'duckdb.jsonl'")

    def check(by_pyarrow: Any, by_duckdb: str) -> None:
        assert sorted((row["k"], row["v"]) for row in by_pyarrow.to_pylist()) == sorted(rows)
        assert duckdb.execute(f"select k, v from {by_duckdb} order by v").fetchall() == rows

    for theirs in ["pyarrow", "duckdb-parquet", "duckdb-csv", "duckdb.jsonl"]:
        mr(f"sum --key k --value v {theirs} -o out --overwrite --format parquet --partition-by k")
        check(pa.dataset.dataset("out", partitioning=hive).to_table(), "'out/*/*.parquet'")
    for extension, delimiter in [("csv", ","), ("tsv", "\t")]:
        mr(f"sum --key k --value v pyarrow -o out --overwrite --format {extension}")
        path = f"out/mr-out-0.{extension}"
        options = pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True)
        check(pa.csv.read_csv(path, parse_options=options), f"read_csv('{path}', allow_quoted_nulls=false)")
    mr("sum --key k --value v pyarrow -o out --overwrite --format jsonl")
    check(pa.json.read_json("out/mr-out-0.jsonl"), "'out/mr-out-0.jsonl'")

    # The null that DuckDB writes as a folder is null to mr, and mr's is null to both.
    duckdb.sql("copy (select null::text k, 1 v) to 'nulls' (format parquet, partition_by k)")
    mr(
        "stream --mapper cat nulls -o out --overwrite --format parquet --output-columns v:int,k:int --partition-by k"
    )
    rows = [(None, 1)]
    check(pa.dataset.dataset("out", partitioning=hive).to_table(), "'out/*/*.parquet'")
    print("agreed")


def write_numbers(rows: str, row_group_size: str) -> None:
    numbers = range(int(rows))
    table = pa.table({"k": [f"../{number % 2}" for number in numbers], "v": numbers})
    pq.write_table(table, "in.parquet", row_group_size=int(row_group_size), compression="none")


def repeated_keys(kibibytes: int) -> Any:
    """A table whose keys are alike, and take this much room together."""
    some = pa.table({"k": ["k" * 16_384] * 64, "v": [1] * 64})
    return pa.concat_tables([some] * (kibibytes // 1024))


def sum_large_row_group() -> None:
    """Prints the most memory that `mr` held, in MiB."""
    table = repeated_keys(1 << 20)
    pq.write_table(table, "in.parquet", compression="none", use_dictionary=False, write_batch_size=16)
    assert pq.read_metadata("in.parquet").row_group(0).total_byte_size >= 1 << 30
    # A child inherits the peak of the process that starts it, so a small one must start it.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)"
    )
    job = ["run", "sum", "--key", "k", "--value", "v", "in.parquet", "-o", "sums", "--memory", "64M"]
    subprocess.run([sys.executable, "-c", measure, os.environ["MR"], *job], check=True)
    sums = "".join(path.read_text() for path in Path("sums").iterdir())
    assert sums == f"{'k' * 16_384}\t{table.num_rows}\n"


def write_large_page() -> None:
    table = repeated_keys(100 << 10)
    pq.write_table(table, "page.parquet", compression="zstd", use_dictionary=False, data_page_size=1 << 30)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
