"""Reduces the less usual keys to plain ones that are equal, and sort, exactly when they do."""

import collections
import dataclasses
import datetime
import enum
import functools
import math
import pathlib
import sys
import uuid
from decimal import Decimal
from fractions import Fraction
from typing import Any

from . import _pickling

MICROSECOND = datetime.timedelta(microseconds=1)
PLAIN_TYPES: tuple[Any, ...] = (tuple, list, str, bytes, float, int)
DATACLASS_CODE = "<string>"


def stand_in(key: Any, is_for_sorting: bool) -> tuple[str, Any]:
    """A kind and a plain key. Keys of different kinds are never equal.

    The kind `same` is the plain key itself, and `ratio` is a number as `_ratio` gives it. For any
    other kind, a list holds members whose order does not count.
    """
    cls: type = type(key)
    if _is_numpy_scalar(key) and key.dtype.kind in "biufSU":
        return "same", key.item()
    if cls in (int, Fraction, Decimal):
        return _ratio(key)
    for plain in PLAIN_TYPES:
        if isinstance(key, plain) and _compares_as(cls, plain, is_for_sorting):
            return "same", str.__str__(key) if plain is str else plain(key)
    if isinstance(key, bytearray):
        return "same", bytes(key)
    if isinstance(key, datetime.datetime):
        return _instant("datetime", key, key.utcoffset())
    if isinstance(key, datetime.date):
        return "date", key.toordinal()
    if isinstance(key, datetime.time):
        return _instant("time", datetime.datetime.combine(datetime.date.min, key), key.utcoffset())
    if isinstance(key, datetime.timedelta):
        return "timedelta", (key // MICROSECOND, getattr(key, "nanoseconds", 0))
    if isinstance(key, uuid.UUID):
        return "uuid", key.bytes
    if isinstance(key, pathlib.PurePosixPath):
        return "path", key.parts
    if _is_plain_dataclass(cls, is_for_sorting):
        fields = [field.name for field in dataclasses.fields(key) if field.compare]
        return _kind_of(cls), tuple(getattr(key, field) for field in fields)
    if is_for_sorting:
        raise TypeError(
            f"cannot sort by a value of the type {cls.__qualname__}; sort by numbers, text, dates or tuples of those"
        )
    if isinstance(key, enum.Enum):
        return _kind_of(cls), (key.name or key.value,)
    if isinstance(key, set | frozenset):
        return "set", list(key)
    if isinstance(key, dict) and _compares_as(cls, dict, is_for_sorting):
        return "dict", list(key.items())
    if isinstance(key, collections.Counter) and _compares_as(cls, collections.Counter, is_for_sorting):
        return "dict", [(member, count) for member, count in key.items() if count != 0]
    if isinstance(key, dict) and _compares_as(cls, collections.OrderedDict, is_for_sorting):
        return "ordered dict", tuple(key.items())
    raise TypeError(
        f"a value of the type {cls.__qualname__} cannot be a key; use numbers, text, dates, or tuples or dataclasses of those"
    )


@functools.cache
def _kind_of(cls: type) -> str:
    """A name that means this class, and no other, in every executor."""
    name = _pickling.name_among(_pickling.known_classes, cls)
    if name in _pickling.known_classes:
        return f"sent {name}"
    found: object = sys.modules.get(cls.__module__)
    for part in cls.__qualname__.split("."):
        found = getattr(found, part, None)
    if found is not cls:
        raise TypeError(
            f"a value of the type {cls.__qualname__} cannot be a key, since each executor makes that class "
            "anew; define it at the top of a module or of your script"
        )
    return f"{cls.__module__}.{cls.__qualname__}"


def _is_numpy_scalar(key: object) -> bool:
    return "numpy" in sys.modules and isinstance(key, sys.modules["numpy"].generic)


def _compares_as(cls: Any, plain: Any, is_for_sorting: bool) -> bool:
    return cls.__eq__ is plain.__eq__ and (not is_for_sorting or cls.__lt__ is plain.__lt__)


def _is_plain_dataclass(cls: Any, is_for_sorting: bool) -> bool:
    """Whether its comparisons are those that `dataclass` writes, which compare its fields."""
    if not dataclasses.is_dataclass(cls):
        return False
    method = getattr(cls, "__lt__" if is_for_sorting else "__eq__")
    return hasattr(method, "__code__") and method.__code__.co_filename == DATACLASS_CODE


def _ratio(number: Any) -> tuple[str, Any]:
    """The nearest float, and the numerator and the denominator of what that is short of the number."""
    if isinstance(number, Decimal) and not number.is_finite():
        return "same", math.nan if number.is_nan() else float(number)
    exact = Fraction(number)
    largest = Fraction(sys.float_info.max)
    nearest = float(max(-largest, min(exact, largest)))
    rest = exact - Fraction(nearest)
    return "ratio", (nearest, rest.numerator, rest.denominator)


def _instant(kind: str, moment: datetime.datetime, offset: datetime.timedelta | None) -> tuple[str, Any]:
    clock = datetime.datetime.combine(moment.date(), moment.time())
    since = clock - datetime.datetime.min - (offset or datetime.timedelta())
    # The timestamps of pandas have nanoseconds.
    return kind if offset is None else f"{kind} in a zone", (
        since // MICROSECOND,
        getattr(moment, "nanosecond", 0),
    )
