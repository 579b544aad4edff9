"""Run one job on one engine for Python functions: python_engines.py ENGINE JOB INPUT OUTPUT"""

import json
import operator
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))


def words(line: str) -> list[tuple[str, int]]:
    return [(word, 1) for word in line.split()]


def is_paid(event: dict[str, Any]) -> bool:
    return bool(event["kind"] != "click")


def spending(event: dict[str, Any]) -> tuple[str, int]:
    return event["user"], event["cents"]


def as_line(pair: tuple[str, int]) -> str:
    return f"{pair[0]}\t{pair[1]}"


def write(pairs: Iterable[tuple[str, int]], out: Path) -> None:
    out.mkdir()
    with open(out / "part", "w") as file:
        file.writelines(f"{key}\t{total}\n" for key, total in pairs)


def run_mr(job: str, data: Path, out: Path) -> None:
    import mr

    if job == "words":
        pairs = mr.read_lines(data).flat_map(words)
    else:
        pairs = mr.read_json(data).filter(is_paid).map(spending)
    pairs.reduce_by_key(operator.add).write_lines(out)


def total_file(job: str, path: Path) -> dict[str, int]:
    totals: dict[str, int] = {}
    with open(path) as file:
        if job == "words":
            for line in file:
                for key, value in words(line):
                    totals[key] = totals.get(key, 0) + value
        else:
            for key, value in map(spending, filter(is_paid, map(json.loads, file))):
                totals[key] = totals.get(key, 0) + value
    return totals


def run_pool(job: str, data: Path, out: Path) -> None:
    import functools
    import multiprocessing

    totals: dict[str, int] = {}
    with multiprocessing.Pool(CORES) as pool:
        for part in pool.imap_unordered(functools.partial(total_file, job), data.iterdir()):
            for key, value in part.items():
                totals[key] = totals.get(key, 0) + value
    write(totals.items(), out)


def run_dask(job: str, data: Path, out: Path) -> None:
    import dask.bag

    lines = dask.bag.read_text(f"{data}/*")
    pairs = (
        lines.map(words).flatten() if job == "words" else lines.map(json.loads).filter(is_paid).map(spending)
    )
    totals = pairs.foldby(operator.itemgetter(0), lambda total, pair: total + pair[1], 0, operator.add, 0)
    write(totals.compute(num_workers=CORES), out)


def run_spark(job: str, data: Path, out: Path) -> None:
    import pyspark

    os.environ |= {"PYSPARK_PYTHON": sys.executable, "SPARK_LOCAL_IP": "127.0.0.1"}
    settings = (
        pyspark.SparkConf().setMaster(f"local[{CORES}]").setAppName(job).set("spark.ui.enabled", "false")
    )
    with pyspark.SparkContext(conf=settings) as context:
        lines = context.textFile(str(data))
        pairs = (
            lines.flatMap(words) if job == "words" else lines.map(json.loads).filter(is_paid).map(spending)
        )
        pairs.reduceByKey(operator.add).map(as_line).saveAsTextFile(str(out))


if __name__ == "__main__":
    engine, job_name, source, target = sys.argv[1:]
    engines = {"mr": run_mr, "pool": run_pool, "dask": run_dask, "spark": run_spark}
    engines[engine](job_name, Path(source), Path(target))
