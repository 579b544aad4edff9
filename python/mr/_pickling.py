"""Pickles a job's functions, and the items that have no plain type."""

import dis
import hashlib
import io
import marshal
import pickle
from collections.abc import Callable, Iterator, Sequence
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

# Later versions of marshal write what depends on reference counts.
MARSHAL_VERSION = 2

# A class from a script or a notebook can be pickled only as its whole definition. Those that a job's
# functions use travel once, with the job, and each item then just names its class.
known_classes: dict[str, type] = {}


def name_among(classes: dict[str, type], cls: type) -> str:
    """The name that a class has among these, or else a free one. Namesakes are numbered."""
    # A class that cloudpickle has rebuilt need not have its qualified name.
    plain = name = f"{cls.__module__}.{cls.__name__}"
    number = 1
    while classes.get(name, cls) is not cls:
        number += 1
        name = f"{plain} {number}"
    return name


def _known_class(name: str) -> type:
    from . import _executor

    if _executor.is_running:
        _executor.objects()
    return known_classes[name]


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            # Cloudpickle would drop the name of its file, which a traceback needs.
            return marshal.loads, (marshal.dumps(obj, MARSHAL_VERSION),)
        return super().reducer_override(obj)


class _ItemPickler(_Pickler):
    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, type) and (name := name_among(known_classes, obj)) in known_classes:
            return _known_class, (name,)
        return super().reducer_override(obj)


def dump_item(item: object) -> bytes:
    """Pickle an item, or a part of one."""
    file = io.BytesIO()
    _ItemPickler(file).dump(item)
    return file.getvalue()


class JobPickler(_Pickler):
    """Pickles a job's objects, and notes the classes that they define and the modules that they import."""

    def __init__(self, classes: dict[str, type]) -> None:
        self.file = io.BytesIO()
        self.classes = dict(classes)
        self.imports: set[str] = set()
        super().__init__(self.file)

    def reducer_override(self, obj: Any) -> Any:
        reduced = super().reducer_override(obj)
        if isinstance(obj, CodeType):
            self.imports.update(imported_by(obj))
        elif isinstance(obj, ModuleType):
            self.imports.add(obj.__name__.partition(".")[0])
        elif isinstance(obj, type) and reduced is not NotImplemented and obj.__module__ != "builtins":
            self.classes[name_among(self.classes, obj)] = obj
        elif reduced is NotImplemented and callable(obj):
            # It is pickled by its name.
            self.imports.add(str(getattr(obj, "__module__", "builtins")).partition(".")[0])
        return reduced


def dump_job(objects: Sequence[Any], labels: Sequence[str], classes: dict[str, type]) -> JobPickler:
    """Pickle all objects together, so that they share what they shared, and then the job's classes."""
    pickler = JobPickler(classes)
    try:
        pickler.dump(list(objects))
    except Exception as error:
        for obj, label in zip(objects, labels, strict=True):
            if not _can_pickle(obj):
                raise pickle.PicklingError(_explain(obj, label, error)) from error
        raise
    known_classes.update(pickler.classes)
    # Cloudpickle knows a class that it loads twice, so these are the ones that the functions have.
    _Pickler(pickler.file).dump(pickler.classes)
    return pickler


def _can_pickle(obj: object) -> bool:
    try:
        cloudpickle.dumps(obj)
    except Exception:  # noqa: BLE001
        return False
    return True


def _explain(obj: Any, label: str, error: Exception) -> str:
    import inspect

    if isinstance(obj, list):
        return f"{label} cannot be pickled: {error}"
    function = getattr(obj, "function", obj)
    uses = ""
    if inspect.isfunction(function):
        variables = inspect.getclosurevars(function)
        used = {**variables.globals, **variables.nonlocals}
        names = [f"`{name}`" for name, value in used.items() if not _can_pickle(value)]
        uses = f", since it uses {' and '.join(names)}" if names else ""
    return (
        f"{label} cannot be pickled{uses}: {error}. Make such a value within the function, or in the "
        "`__init__` of a class with `__call__`, which each executor builds once"
    )


def imported_by(code: CodeType) -> Iterator[str]:
    """The top-level modules that some code has `import` statements for."""
    if dis.opmap["IMPORT_NAME"] in code.co_code[::2]:
        for instruction in dis.get_instructions(code):
            if instruction.opname == "IMPORT_NAME" and instruction.argval:
                yield instruction.argval.partition(".")[0]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from imported_by(constant)


class _Digest:
    """A file that keeps only the hash of what is written to it."""

    def __init__(self) -> None:
        self.hash = hashlib.sha256()
        self.write: Callable[[bytes], None] = self.hash.update


class _StablePickler(cloudpickle.Pickler):  # type: ignore[misc]
    """Leaves out all that differs between two runs of one program. Its pickles cannot be loaded."""

    def __init__(self, file: _Digest, open_sets: tuple[int, ...]) -> None:
        super().__init__(file)
        self.open_sets = open_sets

    def persistent_id(self, obj: Any) -> Any:
        # Whether two equal strings are one object is a matter of chance, and pickle would record it.
        if type(obj) is str:
            return obj.encode(errors="surrogatepass")
        if type(obj) in (set, frozenset):
            if id(obj) in self.open_sets:
                return b"a set within itself"
            return b"".join(sorted(fingerprint(member, (*self.open_sets, id(obj))) for member in obj))
        return None

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            return tuple, (obj.co_code, obj.co_consts, obj.co_names, obj.co_varnames, obj.co_freevars)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and reduced is not NotImplemented:
            # The arguments that cloudpickle gives hold a random id.
            members = {name: member.value for name, member in getattr(obj, "__members__", {}).items()}
            return (tuple, (obj.__qualname__, obj.__bases__, members), *reduced[2:])
        return reduced


def fingerprint(obj: object, open_sets: tuple[int, ...] = ()) -> bytes:
    """A digest that changes with an object's code and data, and with nothing else."""
    digest = _Digest()
    _StablePickler(digest, open_sets).dump(obj)
    return digest.hash.digest()
