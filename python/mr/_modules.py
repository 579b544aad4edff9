"""Finds the modules that must travel with a job: the user's own, and this package."""

import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator

import cloudpickle

from ._pickling import imported_by

INSTALLED = {"site-packages", "dist-packages"}
CODE = (".py", ".so")
# A file beside a package's code, such as a list of words, travels too unless it is larger than this.
MAX_DATA_BYTES = 1 << 20


def _paths_of(name: str) -> list[str]:
    """The file of a top-level module, or the folders of a package."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    if spec is None:
        return []
    if spec.submodule_search_locations is not None:
        return [path for path in spec.submodule_search_locations if os.path.isdir(path)]
    return [spec.origin] if spec.origin and os.path.isfile(spec.origin) else []


def _is_local(path: str) -> bool:
    standard = sysconfig.get_path("stdlib") + os.sep
    return not path.startswith(standard) and INSTALLED.isdisjoint(path.split(os.sep))


def _files_of(name: str, path: str) -> Iterator[tuple[str, str]]:
    if os.path.isfile(path):
        yield os.path.basename(path), path
    for folder, inner, files in os.walk(path):
        inner[:] = [part for part in inner if part.isidentifier() and part != "__pycache__"]
        for file in files:
            source = os.path.join(folder, file)
            is_wanted = os.path.isfile(source) and not file.startswith(".")
            if is_wanted and (file.endswith(CODE) or os.path.getsize(source) <= MAX_DATA_BYTES):
                yield os.path.join(name, os.path.relpath(source, path)), source


def _imports_of(path: str) -> Iterable[str]:
    try:
        with open(path, "rb") as file:
            return imported_by(compile(file.read(), path, "exec", dont_inherit=True))
    except (SyntaxError, ValueError):
        return ()


def local_files(names: Iterable[str]) -> dict[str, str]:
    """The files of those of these modules that are not installed, and of all such that they import.

    Each is given under its path within a folder on `sys.path`.
    """
    files: dict[str, str] = {}
    seen = {"__main__", "mr", "cloudpickle", *sys.stdlib_module_names}
    waiting = list(names)
    while waiting:
        name = waiting.pop()
        if name in seen:
            continue
        seen.add(name)
        for path in filter(_is_local, _paths_of(name)):
            for place, source in _files_of(name, path):
                files.setdefault(place, source)
                if source.endswith(".py"):
                    waiting += _imports_of(source)
    return files


def own_files() -> dict[str, str]:
    """The files of this package and of cloudpickle, so that a worker needs nothing but Python."""
    ours = _files_of("mr", os.path.dirname(__file__))
    return dict([*ours, *_files_of("cloudpickle", os.path.dirname(cloudpickle.__file__))])
