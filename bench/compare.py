#!/usr/bin/env python3
"""Time `mr` beside its peers on the same files, and check that all give the same answer."""

import argparse
import json
import os
import re
import shlex
import shutil
import statistics
import subprocess
import sys
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from generate import generate

PEERS = Path(__file__).resolve().parent / "peers"
PATTERN = "Q[0-9]{3}z"
MAPPER = "cut -f1,3"
REDUCER = (
    "mawk -F'\\t' '$1 != k { if (NR > 1) print k \"\\t\" s; k = $1; s = 0 }"
    ' { s += $2 } END { if (NR) print k "\\t" s }\''
)
FRAMEWORKS = ["hadoop", "spark"]
DATAFRAMES = ["duckdb", "polars", "datafusion"]


@dataclass(frozen=True)
class Job:
    """What is computed, on which data set, by which peers, and on what share of `--mb`."""

    kind: str
    dataset: str
    peers: list[str]
    share: float = 1.0


SORTERS = ["shell", *DATAFRAMES]
HEADLINE = {
    "wc": Job("wc", "text", ["renoir", "duckdb", "polars", *FRAMEWORKS]),
    "sum": Job("sum", "visits", ["renoir", *DATAFRAMES, *FRAMEWORKS]),
    "sort": Job("sort", "records", [*SORTERS, *FRAMEWORKS]),
    "grep": Job("grep", "records", [*SORTERS, *FRAMEWORKS]),
    "stream": Job("stream", "visits", ["shell"]),
}
JOBS = HEADLINE | {
    "wc-prose": Job("wc", "prose", ["renoir", "duckdb", "polars"]),
    "sum-few-keys": Job("sum", "few-keys", ["renoir", *DATAFRAMES]),
    "sum-long-keys": Job("sum", "long-keys", ["renoir", *DATAFRAMES]),
    "sum-csv": Job("sum", "csv", DATAFRAMES),
    "sort-prefixed": Job("sort", "prefixed", SORTERS),
    "sort-duplicates": Job("sort", "duplicates", SORTERS),
    "sort-ordered": Job("sort", "ordered", SORTERS),
    "sort-one-file": Job("sort", "one-file", SORTERS),
    "index": Job("index", "text", ["duckdb", "polars"]),
    "visitors": Job("visitors", "visits", DATAFRAMES),
    "join": Job("join", "visits", ["duckdb"]),
    "pagerank": Job("pagerank", "links", ["duckdb"], share=0.2),
}
JOB_OPTIONS = {
    "sum": ["--key", "1", "--value", "3"],
    "grep": [PATTERN],
    "stream": ["--mapper", MAPPER, "--reducer", REDUCER],
}
# The jobs that an example has, each with that program and its own name for the job.
EXAMPLES = {
    "visitors": ("visitors", "visitors"),
    "join": ("left_join", "left-join"),
    "pagerank": ("pagerank", "pagerank"),
}
MR_MODES = {
    "mr": [],
    "mr-tcp": ["--workers", "2", "--transport", "tcp"],
    "mr-quic": ["--workers", "2", "--transport", "quic"],
}


def shell(job: str, data: Path, out: Path) -> list[str]:
    pipeline = {
        "sort": 'sort -S 8G "$1"/*',
        "grep": f"rg --no-filename '{PATTERN}' \"$1\"",
        "stream": f'{MAPPER} "$1"/* | sort -S 8G | {REDUCER}',
    }[job]
    return ["sh", "-c", f'export LC_ALL=C; mkdir "$2"; {pipeline} > "$2/part"', "sh", str(data), str(out)]


def jvm(work: Path) -> list[str]:
    import pyspark

    jars, classes = Path(pyspark.__file__).parent / "jars" / "*", work / "classes"
    if not (classes / "Jvm.class").exists():
        subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", classes, PEERS / "Jvm.java"], check=True)
    packages = ["java.lang", "java.lang.invoke", "java.nio", "java.util", "sun.nio.ch"]
    opens = [f"--add-opens=java.base/{package}=ALL-UNNAMED" for package in packages]
    flags = ["-Xmx8g", "-XX:+UseParallelGC", f"-Djava.io.tmpdir={work}", *opens]
    return ["java", *flags, "-cp", f"{classes}:{jars}", "Jvm"]


def renoir(work: Path) -> Path:
    binary = work / "renoir/target/release/renoir-peer"
    if not binary.exists():
        for name in ("Cargo.toml", "src/main.rs"):
            (work / "renoir" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(PEERS / "renoir" / name, work / "renoir" / name)
        subprocess.run(["cargo", "build", "-q", "--release"], cwd=work / "renoir", check=True)
    return binary


def command(engine: str, job: str, data: Path, out: Path, args: argparse.Namespace) -> list[str]:
    paths = [str(data), str(out)]
    extra = str(generate(args.work / "data", "users", args.mb / 10, args.seed)) if job == "join" else PATTERN
    if engine in MR_MODES:
        program, name = args.mr, job
        if job in EXAMPLES:
            example, name = EXAMPLES[job]
            program = str(Path(args.mr).parent / "examples" / example)
        inputs = [f"--input=users={extra}", f"--input=visits={data}"] if job == "join" else [str(data)]
        options = [*MR_MODES[engine], *shlex.split(args.mr_flags)]
        return [program, "run", name, *JOB_OPTIONS.get(job, []), *inputs, "-o", str(out), *options]
    if engine in FRAMEWORKS:
        return [*jvm(args.work), engine, job, *paths, PATTERN]
    if engine in DATAFRAMES:
        return [sys.executable, str(PEERS / "dataframes.py"), engine, job, *paths, extra]
    return [str(renoir(args.work)), job, *paths] if engine == "renoir" else shell(job, data, out)


def fingerprint(job: str, out: Path) -> int:
    """Checksum the result: in order for `sort`, in any order of lines for the rest."""
    total = 0
    for path in sorted(p for p in out.iterdir() if not re.match(r"[._]", p.name)):
        with open(path, "rb") as file:
            if job == "sort":
                while block := file.read(1 << 20):
                    total = zlib.crc32(block, total)
            else:
                total += sum(zlib.crc32(line.replace(b" ", b"\t")) for line in file)
    return total


def measure(argv: list[str], out: Path) -> tuple[float, float]:
    """Run once; return wall seconds and the largest process's peak memory in MB."""
    shutil.rmtree(out, ignore_errors=True)
    os.sync()
    report = out.with_suffix(".time")
    start = time.perf_counter()
    done = subprocess.run(
        ["/usr/bin/time", "-f%M", "-o", report, *argv], check=False, capture_output=True, text=True
    )
    seconds = time.perf_counter() - start
    if done.returncode:
        sys.exit(f"{shlex.join(argv)} failed:\n{done.stderr[-2000:]}")
    return round(seconds, 3), int(report.read_text()) * 1024 / 10**6


def compare(name: str, args: argparse.Namespace) -> list[dict[str, object]]:
    job = JOBS[name]
    data = generate(args.work / "data", job.dataset, args.mb * job.share, args.seed)
    engines = [*job.peers, *(MR_MODES if args.mr else [])]
    runs: dict[str, list[tuple[float, float]]] = {e: [] for e in engines if not args.only or e in args.only}
    out, answers = args.work / "out", {}
    for path in data.iterdir():
        path.read_bytes()  # Every engine starts from a warm page cache.
    for _ in range(args.runs):
        for engine, samples in runs.items():
            if sum(seconds for seconds, _ in samples) < args.budget:
                samples.append(measure(command(engine, job.kind, data, out, args), out))
            if engine not in answers:
                answers[engine] = fingerprint(job.kind, out)
    shutil.rmtree(out, ignore_errors=True)
    if len(set(answers.values())) > 1:
        sys.exit(f"{name}: the answers differ: {answers}")
    return [
        {
            "job": name,
            "engine": engine,
            "seconds": round(statistics.median(seconds for seconds, _ in samples), 3),
            "runs": len(samples),
            "peak_mb": round(max(peak for _, peak in samples)),
        }
        for engine, samples in runs.items()
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(HEADLINE))
    parser.add_argument("--only", nargs="+", metavar="ENGINE", help="default: every engine")
    parser.add_argument("--mr", help="the mr binary; without it only the peers run")
    parser.add_argument("--mr-flags", default="", help="more options for mr run")
    parser.add_argument("--mb", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--budget", type=float, default=15, help="no more runs of an engine after this many seconds"
    )
    parser.add_argument("--work", type=Path, default=Path(os.getenv("TMPDIR", "/tmp")) / "mr-bench")
    arguments = parser.parse_args()
    for job_name in arguments.jobs:
        for row in compare(job_name, arguments):
            print(json.dumps(row), flush=True)
