#!/usr/bin/env python3
"""Time each operator of flows, beside the same job written with `Job` where there is one."""

import argparse
import json
import os
import resource
import shutil
import statistics
import sys
from pathlib import Path

from compare import fingerprint, measure
from generate import generate

# Each job of operators.rs, with its data if that is not the visits.
BESIDE_A_JOB = ["wc", "reduce_by_key", "group_by_key", "json", "sort"]
WITH_USERS = ["join", "join-broadcast", "semi_join", "with_broadcast"]
OTHERS = [
    "count",
    "take",
    "top",
    "filter",
    "distinct",
    "sort_by",
    "cache",
    "union",
    "map_batches",
    "group_by_key_ordered",
]
DATASETS = {"wc": "text", "json": "json-visits", "sort": "records"}


def processor_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_operator(name: str, args: argparse.Namespace) -> list[dict[str, object]]:
    inputs = [str(generate(args.work / "data", DATASETS.get(name, "visits"), args.mb, args.seed))]
    if name in WITH_USERS:
        inputs.append(f"--input=users={generate(args.work / 'data', 'users', args.mb / 10, args.seed)}")
    out = args.work / "out"
    jobs = [name, f"{name}-job"] if name in BESIDE_A_JOB else [name]
    walls: dict[str, list[float]] = {job: [] for job in jobs}
    processor: dict[str, list[float]] = {job: [] for job in jobs}
    answers = {}
    for _ in range(args.runs):
        for job in jobs:
            before = processor_seconds()
            walls[job].append(measure([args.program, "run", job, *inputs, "-o", str(out)], out)[0])
            processor[job].append(processor_seconds() - before)
            if len(jobs) > 1 and job not in answers:
                answers[job] = fingerprint(name, out)
    shutil.rmtree(out)
    if len(set(answers.values())) > 1:
        sys.exit(f"{name}: the answers differ: {answers}")
    return [
        {
            "job": job,
            "seconds": round(statistics.median(walls[job]), 3),
            "processor_seconds": round(statistics.median(processor[job]), 3),
        }
        for job in jobs
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*BESIDE_A_JOB, *OTHERS, *WITH_USERS]
    parser.add_argument("--jobs", nargs="+", choices=names, default=names)
    parser.add_argument("--program", default="target/release/examples/operators")
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--work", type=Path, default=Path(os.getenv("TMPDIR", "/tmp")) / "mr-bench")
    arguments = parser.parse_args()
    for operator in arguments.jobs:
        for row in time_operator(operator, arguments):
            print(json.dumps(row), flush=True)
