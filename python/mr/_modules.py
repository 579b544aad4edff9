"""Finds what must travel with a job: the user's own code, the files that they name, and this package."""

import glob
import importlib.util
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator

import cloudpickle

from ._pickling import imported_by

INSTALLED = {"site-packages", "dist-packages"}
CODE = (".py", ".so")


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
            # Any other file may be a secret, so it travels only if the user names it.
            if file.endswith(CODE) and not file.startswith(".") and os.path.isfile(source):
                yield os.path.join(name, os.path.relpath(source, path)), source


def _imports_of(path: str) -> Iterable[str]:
    try:
        with open(path, "rb") as file:
            return imported_by(compile(file.read(), path, "exec", dont_inherit=True))
    except (SyntaxError, ValueError):
        return ()


def local_files(names: Iterable[str]) -> dict[str, str]:
    """The code of those of these modules that are not installed, and of all such that they import.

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


def named_files(patterns: Iterable[str], code: dict[str, str]) -> dict[str, str]:
    """The files that `files=` names, each under the path that keeps it beside the modules in `code`."""
    roots = {os.path.abspath(source.removesuffix(place)) for place, source in code.items()}
    files = {}
    for pattern in patterns:
        for source in _matches(pattern):
            holders = _holders(source, roots) or _holders(source, map(os.path.abspath, sys.path))
            if not holders:
                raise ValueError(
                    f"files= names {source}, which is in no folder on sys.path; move it beside the module "
                    "that reads it"
                )
            for root in holders:
                files[os.path.relpath(source, root)] = source
    return files


def _holders(path: str, folders: Iterable[str]) -> list[str]:
    return [folder for folder in folders if os.path.commonpath([folder, path]) == folder]


def _matches(pattern: str) -> list[str]:
    """A file, the files in a folder, or those that fit a pattern. Hidden ones must be named."""
    if os.path.isfile(pattern):
        return [os.path.abspath(pattern)]
    search = os.path.join(glob.escape(pattern), "**") if os.path.isdir(pattern) else pattern
    found = [os.path.abspath(path) for path in glob.glob(search, recursive=True) if os.path.isfile(path)]
    if not found:
        raise ValueError(f"files= names {pattern}, and there is no such file")
    return found


def own_files() -> dict[str, str]:
    """The files of this package and of cloudpickle, so that a worker needs nothing but Python."""
    ours = _files_of("mr", os.path.dirname(__file__))
    return dict([*ours, *_files_of("cloudpickle", os.path.dirname(cloudpickle.__file__))])
