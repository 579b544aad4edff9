#!/usr/bin/env python3
"""Time the Python package beside its peers on the same functions, and check that all give one answer."""

import argparse
import json
import os
import shutil
import statistics
import sys
from pathlib import Path

from compare import fingerprint, measure
from generate import generate

PROGRAM = Path(__file__).resolve().parent / "peers" / "python_engines.py"
# Each job's data set, and its megabytes.
JOBS = {"words": ("text", 200), "events": ("events", 300)}
ENGINES = ["mr", "pool", "dask", "spark"]


def compare(job: str, args: argparse.Namespace) -> None:
    dataset, megabytes = JOBS[job]
    data = generate(args.work / "data", dataset, megabytes * args.scale, args.seed)
    out = args.work / "out"
    for path in data.iterdir():
        path.read_bytes()  # Every engine starts from a warm page cache.
    times: dict[str, list[float]] = {engine: [] for engine in args.only}
    answers = {}
    for _ in range(args.runs):
        for engine, samples in times.items():
            if sum(samples) < args.budget:
                samples.append(
                    measure([sys.executable, str(PROGRAM), engine, job, str(data), str(out)], out)[0]
                )
                answers[engine] = fingerprint(job, out)
    shutil.rmtree(out, ignore_errors=True)
    if len(set(answers.values())) > 1:
        sys.exit(f"{job}: the answers differ: {answers}")
    for engine, samples in times.items():
        row = {
            "job": job,
            "engine": engine,
            "seconds": round(statistics.median(samples), 3),
            "runs": len(samples),
        }
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--only", nargs="+", choices=ENGINES, default=ENGINES)
    parser.add_argument("--scale", type=float, default=1, help="a factor for the size of the input")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--budget", type=float, default=30, help="no more runs of an engine after this many seconds"
    )
    parser.add_argument("--work", type=Path, default=Path(os.getenv("TMPDIR", "/tmp")) / "mr-bench")
    arguments = parser.parse_args()
    for job_name in arguments.jobs:
        compare(job_name, arguments)
