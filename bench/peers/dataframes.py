"""The benchmark jobs on DuckDB, Polars and DataFusion: ENGINE JOB INPUT OUTPUT EXTRA.

EXTRA is grep's pattern, or the folder of users for the join.
"""

import sys
from pathlib import Path

VISITORS = "select address, count(*), max(cents), min(page) from {} group by address"


def is_csv(folder: Path) -> bool:
    return any(folder.glob("*.csv"))


def rank_pages(links: str) -> None:
    """Leave the table `ranks`, by the same whole-number rounds as examples/pagerank.rs."""
    import duckdb

    duckdb.sql(f"create table links as select * from {links}")
    duckdb.sql("create table degrees as select source, count(*) degree from links group by source")
    duckdb.sql("create table ranks as select source page, 1000000000::bigint rank from degrees")
    for _ in range(10):
        duckdb.sql(
            "create or replace table ranks as"
            " select target page, (150000000 + sum(share) * 85 // 100)::bigint rank"
            " from links join (select source, coalesce(rank, 150000000) // degree as share"
            " from degrees left join ranks on page = source) using (source) group by target"
        )


def run_duckdb(job: str, folder: Path, out: Path, extra: str) -> None:
    import duckdb

    plain = "delim='\t', header=false, quote='', escape=''"

    def table(columns: str, source: Path | str = folder) -> str:
        dialect = "header=false, quote='\"', escape='\"'" if is_csv(folder) else plain
        return f"read_csv('{source}/*', {dialect}, auto_detect=false, columns={{{columns}}})"

    lines, visits = table("line: 'text'"), table("address: 'text', page: 'text', cents: 'bigint'")
    users = table("address: 'text', name: 'text'", extra)
    query = {
        "wc": "select word, count(*) from (select"
        rf" unnest(regexp_extract_all(line, '\p{{L}}+')) word from {lines}) group by word",
        "sum": f"select address, sum(cents) from {visits} group by address",
        "index": "select word, count(*), string_agg(filename, ',' order by filename) from (select distinct"
        rf" unnest(regexp_extract_all(line, '\p{{L}}+')) word, filename from {lines}) group by word",
        "visitors": VISITORS.format(visits),
        "join": f"select address, name, page, cents from {visits} v left join {users} u using (address)",
        "pagerank": "select * from ranks",
        "sort": f"select line from {lines} order by line",
        "grep": f"select line from {lines} where regexp_matches(line, '{extra}')",
    }[job]
    duckdb.sql("set enable_progress_bar=false")
    duckdb.sql(f"set preserve_insertion_order={job == 'sort'}")
    if job == "pagerank":
        rank_pages(table("source: 'text', target: 'text'"))
    duckdb.sql(f"copy ({query}) to '{out}/part' (format csv, {plain.replace('=', ' ')})")


def run_polars(job: str, folder: Path, out: Path, extra: str) -> None:
    import polars as pl

    def scan(file_column: str | None = None, /, **schema: type[pl.DataType]) -> pl.LazyFrame:
        return pl.scan_csv(
            folder / "*",
            separator="," if is_csv(folder) else "\t",
            has_header=False,
            quote_char='"' if is_csv(folder) else None,
            schema=schema,
            include_file_paths=file_column,
        )

    line = pl.col("line")
    lines = scan(line=pl.String)
    words = lines.select(line.str.extract_all(r"\p{L}+")).explode("line").drop_nulls()
    visits = scan(address=pl.String, page=pl.String, cents=pl.Int64)
    found = scan("file", line=pl.String).with_columns(line.str.extract_all(r"\p{L}+")).explode("line")
    {
        "index": found.drop_nulls()
        .unique()
        .group_by("line")
        .agg(pl.len(), pl.col("file").sort().str.join(",")),
        "visitors": visits.group_by("address").agg(pl.len(), pl.max("cents"), pl.min("page")),
        "wc": words.group_by("line").len(),
        "sum": visits.group_by("address").agg(pl.sum("cents")),
        "sort": lines.sort("line"),
        "grep": lines.filter(line.str.contains(extra)),
    }[job].sink_csv(out / "part", separator="\t", include_header=False, quote_style="never")


def run_datafusion(job: str, folder: Path, out: Path, extra: str) -> None:
    from datafusion import SessionContext

    columns = "address text, page text, cents bigint" if job in ("sum", "visitors") else "line text"
    plain = "stored as csv {} options (format.has_header false, format.delimiter '\t')"
    query = {
        "sum": "select address, sum(cents) from input group by address",
        "visitors": VISITORS.format("input"),
        "sort": "select line from input order by line",
        "grep": f"select line from input where line ~ '{extra}'",
    }[job]
    context = SessionContext()
    location = plain.format(f"location '{folder}/*.txt'")
    if is_csv(folder):
        location = f"stored as csv location '{folder}/*.csv' options (format.has_header false)"
    context.sql(f"create external table input ({columns}) {location}").collect()
    context.sql(f"copy ({query}) to '{out}/part.csv' {plain.format('')}").collect()


if __name__ == "__main__":
    engine, job, folder, out, extra = sys.argv[1:]
    Path(out).mkdir()
    engines = {"duckdb": run_duckdb, "polars": run_polars, "datafusion": run_datafusion}
    engines[engine](job, Path(folder), Path(out), extra)
