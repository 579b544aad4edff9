"""Converts between Python's less usual values and the text that stands for them in a table."""

import dataclasses
import datetime
import enum
import functools
import json
import os
import re
import uuid
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any

from ._values import SpilledValues

DECIMAL = "decimal(38,18)"


def plain(value: Any) -> tuple[str | None, Any]:
    """The type of a column and the text of a value in it, or else no type and a plainer value."""
    if isinstance(value, datetime.datetime):
        if value.utcoffset() is None:
            return "timestamp", value.isoformat()
        return "timestamptz", value.astimezone(datetime.timezone.utc).replace(tzinfo=None).isoformat() + "Z"
    if isinstance(value, datetime.date):
        return "date", value.isoformat()
    if isinstance(value, datetime.time) and value.tzinfo is None:
        return "time", value.isoformat()
    if isinstance(value, Decimal):
        return (DECIMAL, format(value, "f")) if value.is_finite() else (None, float(value))
    return None, _plainer(value)


def _plainer(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, uuid.UUID | os.PathLike):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if (named := _named_fields(value)) is not None:
        return named
    if isinstance(value, bytearray):
        return bytes(value)
    bases: tuple[Any, ...] = (str, int, float, bytes)
    for base in bases:
        if isinstance(value, base):
            return str.__str__(value) if base is str else base(value)
    if isinstance(value, Iterable):
        return list(value)
    raise TypeError(
        f"a value of the type {type(value).__qualname__} cannot be written; map it to text, numbers, dates, lists or dicts"
    )


def _named_fields(value: Any) -> dict[Any, Any] | None:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return dict(zip(value._fields, value, strict=True))
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return None


def fields(item: Any) -> dict[Any, Any] | tuple[Any, ...]:
    """The fields of an item as a row: by their names if they have any, and otherwise in order."""
    if (named := _named_fields(item)) is not None:
        return named
    return tuple(item) if isinstance(item, tuple | list | SpilledValues) else (item,)


@functools.cache
def parser(description: str) -> Callable[[str], Any]:
    """The function that reads a field's text, given the engine's column type as JSON."""
    column_type = json.loads(description)
    convert = _converter(column_type)
    if isinstance(column_type, dict) and column_type.keys() & {"List", "Struct", "Map"}:
        return lambda text: convert(json.loads(text, parse_float=str))
    return convert


def _converter(column_type: Any) -> Callable[[Any], Any]:
    convert = _converter_without_nulls(column_type)
    return lambda value: None if value is None else convert(value)


def _converter_without_nulls(column_type: Any) -> Callable[[Any], Any]:
    match column_type:
        case {"List": item_type}:
            item = _converter(item_type)
            return lambda values: [item(value) for value in values]
        case {"Struct": columns}:
            named = {column["name"]: _converter(column["column_type"]) for column in columns}
            return lambda values: {name: convert(values.get(name)) for name, convert in named.items()}
        case {"Map": [key_type, value_type]}:
            key = _converter(key_type)
            item = _converter(value_type)
            # A key that is no text stands in quotes all the same.
            unquote: Callable[[str], Any] = json.loads if key_type in ("Bool", "Bytes") else str
            return lambda entries: {key(unquote(name)): item(value) for name, value in entries.items()}
        case {"Decimal": _}:
            return Decimal
        case {"Time": _}:
            return lambda text: datetime.time.fromisoformat(_in_microseconds(text))
        case {"Timestamp": _} | {"UtcTimestamp": _}:
            return lambda text: datetime.datetime.fromisoformat(_in_microseconds(text).replace("Z", "+00:00"))
        case "Date":
            return datetime.date.fromisoformat
        case "Int" | "Uint":
            return int
        case "Float" | "Double":
            return float
        case "Bytes":
            return bytes
        case _:
            return lambda value: value


def _in_microseconds(text: str) -> str:
    """Python 3.10 reads only fractions of three or six digits, and no Python keeps more."""
    return re.sub(r"\.(\d+)", lambda fraction: "." + fraction[1].ljust(6, "0")[:6], text)
