"""The Python side of an executor, a process in which a worker runs one task at a time."""

import functools
import gc
import io
import os
import pickle
import sys
import threading
from typing import Any

from . import _native, _pickling

# Items are mostly small containers that die young. Looking for cycles after every 700 wastes time.
ALLOCATIONS_PER_COLLECTION = 20_000

is_running = False


class Lazy:
    """A part of a job that takes its final form in the executor, when its first item comes."""

    def build(self) -> Any:
        raise NotImplementedError


def main() -> None:
    """Run tasks until the worker is gone."""
    global is_running
    is_running = True
    del sys.argv[1:]
    # Whole lines keep what several executors print apart.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(line_buffering=True, write_through=False)
    gc.freeze()
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    _native.execute()
    threading.Event().wait()


@functools.cache
def objects() -> list[Any]:
    """All that the job's plan names. Loading it also makes the job's classes known."""
    with open(os.path.join(os.environ["MR_FILES"], _native.FOLDER, "objects"), "rb") as file:
        loaded: list[Any] = pickle.load(file)
        _pickling.known_classes.update(pickle.load(file))
    return loaded


def load(index: int) -> Any:
    """One of the objects that the job's plan names."""
    return build(objects()[index])


def build(part: Any) -> Any:
    """The function that a part of the job stands for."""
    if isinstance(part, Lazy):
        return part.build()
    return _instance(part) if is_built_once(part) else part


def is_built_once(function: object) -> bool:
    """Whether this is a class whose instances are functions. Others, such as `int`, are called."""
    return isinstance(function, type) and any("__call__" in vars(base) for base in function.__mro__)


@functools.cache
def _instance(cls: type) -> Any:
    return cls()
