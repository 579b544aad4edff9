"""Runs a plan: packs what its executors need, and hands it to the engine."""

import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import shutil
import sys
import weakref
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from . import _command, _errors, _executor, _native, _pickling, _settings
from ._plan import Node, Plan, Read, label

T = TypeVar("T")

# An executor takes its module path from the job's files. A relative entry is a folder among those.
EXECUTOR_SOURCE = f"""\
import os, sys
folder = os.path.join(os.environ["MR_FILES"], {_native.FOLDER!r})
with open(os.path.join(folder, "path"), "rb") as file:
    sys.path[:1] = [os.path.join(folder, os.fsdecode(entry)) for entry in file.read().split(b"\\0")]
import mr._executor
mr._executor.main()
"""
HASHED_BLOCK_BYTES = 1 << 20
ITEMS = {"format": "items", "names": [], "partition_by": []}


@dataclasses.dataclass(frozen=True)
class Summary:
    """What a run came to.

    Attributes:
        output: The output folder.
        seconds: The time that the job took.
        counters: Totals such as `mr.records_in`, `mr.records_out` and `mr.skipped`. One that nothing
            was added to is 0.
    """

    output: str
    seconds: float
    counters: Counter[str]


@dataclasses.dataclass
class Request:
    """What the engine is told."""

    plan: str
    arguments: list[str]
    fingerprints: list[tuple[str, bytes]]
    requirements: list[str]
    shows_progress: bool
    reads_items: bool
    version: str
    interpreter: str = sys.executable
    source: str = EXECUTOR_SOURCE


def _call_engine(function: Callable[[Any], T], argument: object) -> T:
    try:
        return function(argument)
    except _native.Failure as failure:
        error = _errors.from_engine(*failure.args)
    raise error


def _classes_of(sources: Sequence[Read]) -> dict[str, type]:
    """The classes that the items of checkpoints name."""
    classes: dict[str, type] = {}
    for source in sources:
        for name, cls in source.classes.items():
            if classes.setdefault(name, cls) is not cls:
                raise ValueError(
                    f"two checkpoints were made with different classes named {cls.__qualname__}; rename one, "
                    "or make the older checkpoint again"
                )
    return classes


@contextlib.contextmanager
def _scratch_folder() -> Iterator[str]:
    """A folder for the length of a block. If this process is killed, a later run removes it."""
    folder = _call_engine(_native.ScratchFolder, [])
    try:
        yield os.fspath(folder.path)
    finally:
        folder.remove()


def _entries(folder: str) -> list[str]:
    return sorted(os.listdir(folder)) if os.path.isdir(folder) else []


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _hash_file(path: str) -> bytes:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(HASHED_BLOCK_BYTES):
            digest.update(block)
    return digest.digest()


class Job:
    """A plan with its settings, whose functions are pickled."""

    def __init__(self, result: Node, writer: dict[str, Any]) -> None:
        if _executor.is_running:
            raise RuntimeError(
                "a job cannot start within another's function; if a module that the function uses starts it, "
                'put that code under `if __name__ == "__main__":`'
            )
        self.plan = Plan(result)
        self.options = dict(_settings.current) | self.plan.reading()
        self.requirements = list(self.options.pop("requirements", ()))
        self.files = [os.fspath(path) for path in self.options.pop("files", ())]
        self.is_quiet = self.options.pop("quiet", False)
        self.options["no_backups"] = not self.options.pop("backups", False)
        self.options["input"] = [
            f"{tag}={path}" for tag, source in enumerate(self.plan.sources) for path in source.paths
        ]
        self.is_remote = any(name in self.options for name in ("hosts", "coordinator", "listen"))
        if self.is_remote and "workers" not in self.options and "hosts" not in self.options:
            # Each worker has its own, and a program should not have to change for a cluster.
            self.options |= {"slots": None, "memory": None}
        if self.plan.concurrencies:
            self._fit_to_concurrency()
        self.description = json.dumps({"nodes": self.plan.nodes, "writer": writer})

        self.labels = [label(obj) for obj in self.plan.objects]
        self.pickled = _pickling.dump_job(self.plan.objects, self.labels, _classes_of(self.plan.sources))
        self.imports = self.pickled.imports.union(*(source.imports for source in self.plan.sources))

    def _fit_to_concurrency(self) -> None:
        """Each slot runs at least one call at a time, so a low bound needs fewer slots."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        slots = min(self.options.get("slots") or cores, *self.plan.concurrencies)
        if slots < (self.options.get("slots") or cores) and not self.is_remote:
            self.options["slots"] = slots
        self.plan.keep_items_together(max(self.plan.concurrencies) // max(slots, 1))

    @contextlib.contextmanager
    def resumable(self, output: str | None) -> Iterator[str | None]:
        """Give the job a folder of its own in `state`, so that all jobs of a program can share that.

        It yields a place in there for an output that the user has not named, if there is a state.
        """
        if "state" not in self.options:
            yield None
            return
        name = _short_hash(os.path.abspath(output)) if output else self._name_without_output()
        folder = os.path.join(self.options["state"], name)
        if "://" in folder and not output:
            raise ValueError(
                "with a state on S3, a run must write its items; use a write_ method, or a local state"
            )
        self.options["state"] = os.path.join(folder, "journal")
        yield os.path.join(folder, "result")
        shutil.rmtree(folder, ignore_errors=True)

    def _name_without_output(self) -> str:
        """Nothing tells a changed job from another one here, so only the very same job has the same name."""
        outline = _short_hash([[node["operator"] for node in self.plan.nodes], self.options["input"]])
        name = f"{outline}-{_short_hash([outline, self.description, self.requirements, self.fingerprints])}"
        state = self.options["state"]
        similar = [entry for entry in _entries(state) if entry.startswith(outline)]
        if similar and name not in similar:
            print(
                f"warning: {os.path.join(state, similar[0])} holds an unfinished job with other functions or "
                "values, so this one starts from the beginning; remove that folder if it is not needed. Only "
                "a write_ method can keep finished tasks after a change",
                file=sys.stderr,
            )
        return name

    def run(self, output: str, *, overwrite: bool = False, reads_items: bool = False) -> "_native._Outcome":
        """Run the job into a folder, or into `-`, which the engine removes once its items are read."""
        _command.allow_child_workers()
        for stream in (sys.stdout, sys.stderr):
            if stream is not None:
                stream.flush()
        with _scratch_folder() as temporary:
            folder = os.path.join(temporary, _native.FOLDER)
            self._pack(folder)
            options = self.options | {"output": output, "overwrite": overwrite, "file": folder}
            request = Request(
                plan=self.description,
                arguments=_settings.as_arguments(options),
                fingerprints=self.fingerprints if "state" in self.options else [],
                requirements=self.requirements,
                shows_progress=not self.is_quiet,
                reads_items=reads_items,
                version=_command.PYTHON_VERSION,
            )
            return _call_engine(_native.run, request)

    def _pack(self, folder: str) -> None:
        """Fill the folder that each worker gets a copy of."""
        os.mkdir(folder)
        with open(os.path.join(folder, "objects"), "wb") as file:
            file.write(self.pickled.file.getbuffer())
        path = [os.path.abspath(entry) for entry in sys.path]
        if self.is_remote or self.requirements:
            path = ["modules"]
            self._link_modules(os.path.join(folder, "modules"))
        with open(os.path.join(folder, "path"), "wb") as file:
            file.write(b"\0".join(map(os.fsencode, path)))

    @functools.cached_property
    def users_files(self) -> dict[str, str]:
        """The user's modules and named files, each under its path within a folder on `sys.path`."""
        from . import _modules

        code = _modules.local_files(self.imports)
        return code | _modules.named_files(self.files, code)

    def _link_modules(self, folder: str) -> None:
        from . import _modules

        for place, source in (self.users_files | _modules.own_files()).items():
            link = os.path.join(folder, place)
            os.makedirs(os.path.dirname(link), exist_ok=True)
            os.symlink(os.path.abspath(source), link)

    @functools.cached_property
    def fingerprints(self) -> list[tuple[str, bytes]]:
        """The name and the digest of all that the job takes to its executors."""
        fingerprints = []
        for number, (obj, name) in enumerate(zip(self.plan.objects, self.labels, strict=True), 1):
            # A function's line is left out, since it changes with any edit above it.
            fingerprints.append((f"step {number}, {name.partition(' (')[0]}", _pickling.fingerprint(obj)))
        for name, cls in sorted(self.pickled.classes.items()):
            fingerprints.append((f"the class {name}", _pickling.fingerprint(cls)))
        for place, source in sorted(self.users_files.items()):
            fingerprints.append((place, _hash_file(source)))
        return fingerprints


def write(
    result: Node,
    format: str,
    path: _settings.Path,
    columns: Sequence[str] | None,
    partition_by: Sequence[str],
    overwrite: bool,
    compress: str | None,
) -> Summary:
    """Run a graph, and write its items to a folder."""
    output = os.fspath(path)
    if output in ("", "-"):
        raise ValueError("name a folder to write to; to print items, loop over .collect()")
    names = [column.rpartition(":")[0] or column for column in columns or ()]
    writer = {
        "format": format,
        "names": names,
        "columns": ",".join(columns) if columns else None,
        "partition_by": list(partition_by),
    }
    job = Job(result, writer)
    job.options["compress"] = compress
    with job.resumable(output):
        outcome = job.run(output, overwrite=overwrite)
    return Summary(output, outcome["seconds"], Counter(outcome["counters"]))


def collect(result: Node) -> list[Any]:
    """Run a graph, and give its items."""
    job = Job(result, ITEMS)
    with job.resumable(None) as kept:
        outcome = job.run(kept or "-", overwrite=True, reads_items=True)
        if kept:
            _warn_of_skipped(kept)
    return outcome["items"]


def checkpoint(result: Node, parent: _settings.Path | None) -> Node:
    """Run a graph, and give a source of its items, whose files go when it does."""
    job = Job(result, ITEMS)
    if parent is None and "coordinator" in job.options:
        raise ValueError(
            "on a cluster, the coordinator must see a checkpoint's files; name a folder that it shares with "
            'this program, as in .checkpoint("/shared/scratch")'
        )
    place = {"output": parent, "dir": job.options.get("dir")}
    folder = _call_engine(_native.ScratchFolder, _settings.as_arguments(place))
    output = os.path.join(folder.path, "checkpoint")
    with job.resumable(None) as kept:
        job.run(kept or output, overwrite=True)
        if kept:
            shutil.move(kept, output)
    _warn_of_skipped(output)
    source = Read("checkpoint", [output], {})
    source.classes = job.pickled.classes
    source.imports = job.imports
    weakref.finalize(source, folder.remove)
    return source


def _warn_of_skipped(output: str) -> None:
    """Print the items that were set aside in an output which the user never sees."""
    folder = os.path.join(output, "_skipped")
    for name in _entries(folder):
        with open(os.path.join(folder, name), encoding="utf-8") as file:
            sys.stderr.writelines(f"warning: skipped {line}" for line in file)
