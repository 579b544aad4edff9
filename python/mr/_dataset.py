"""A lazy set of items, and its operators."""

from __future__ import annotations

import builtins
import functools
import inspect
import operator
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import Any, Generic, Literal, NoReturn, TypeVar, overload

from . import _executor, _running
from ._arrow import ArrowFunction
from ._async import AsyncFunction
from ._plan import MapParquet, Node, Read
from ._running import Summary
from ._settings import Path

T_co = TypeVar("T_co", covariant=True)
U = TypeVar("U")
K = TypeVar("K")
V = TypeVar("V")
W = TypeVar("W")
Names = str | Sequence[str] | None
Compression = Literal["gzip", "zstd"] | None

DEFAULT_CONCURRENCY = 16
JOINS = ("inner", "left", "full", "semi", "anti")
# The functions that the engine applies to numbers by itself.
NATIVE_FOLDS: list[tuple[Any, str]] = [
    (operator.add, "add"),
    (operator.iadd, "add"),
    (builtins.min, "min"),
    (builtins.max, "max"),
]


def as_names(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _is_async(function: Any) -> bool:
    while isinstance(function, functools.partial):
        function = function.func
    if any(map(inspect.iscoroutinefunction, (function, inspect.unwrap(function)))):
        return True
    cls = function if _executor.is_built_once(function) else type(function)
    return inspect.iscoroutinefunction(cls.__call__)


def _checked(function: Any, method: str) -> Any:
    if not callable(function):
        raise TypeError(f"{method} takes a function, and not {function!r}")
    if method != "map" and _is_async(function):
        raise TypeError(f"{method} takes no async function; call that in a map before it")
    return function


def _optional(function: Any, method: str) -> Any:
    return None if function is None else _checked(function, method)


def _at_least(least: int, number: int, name: str) -> int:
    if operator.index(number) < least:
        raise ValueError(f"{name} must be at least {least}, and is {number}")
    return operator.index(number)


class Dataset(Generic[T_co]):
    """A lazy set of items. Operators give new sets, and a result runs all that it needs as one job.

    A function may be a lambda, a closure, or anything else that cloudpickle takes. In place of one you
    may give a class with `__call__`, which is built once in each executor, as for loading a model.
    """

    def __init__(self, node: Node) -> None:
        self._node = node

    def _then(self, name: str, objects: dict[str, Any] | None = None, **fields: Any) -> Dataset[Any]:
        return Dataset(Node(name, [self._node], objects, **fields))

    def _with(self, other: Dataset[Any], name: str, **fields: Any) -> Dataset[Any]:
        if not isinstance(other, Dataset):
            raise TypeError(f"{name} takes another data set; make one of a list with mr.from_items")
        return Dataset(Node(name, [self._node, other._node], **fields))

    @overload
    def map(self, function: type[U], *, concurrency: int | None = None) -> Dataset[Any]: ...
    @overload
    def map(
        self, function: Callable[[T_co], Awaitable[U]], *, concurrency: int | None = None
    ) -> Dataset[U]: ...
    @overload
    def map(self, function: Callable[[T_co], U]) -> Dataset[U]: ...
    def map(self, function: Any, *, concurrency: int | None = None) -> Dataset[Any]:
        """Replace each item with what `function` returns for it.

        Args:
            function: It may be `async`. The items keep their order all the same.
            concurrency: How many `async` calls run at once on each worker, over all of its slots. The
                default is 16. Give it too for a plain function that returns an awaitable.
        """
        _checked(function, "map")
        if concurrency is None and not _is_async(function):
            return self._then("map", {"function": function})
        bound = _at_least(1, DEFAULT_CONCURRENCY if concurrency is None else concurrency, "concurrency")
        return self._then("map_async", {"function": AsyncFunction(function, bound)})

    @overload
    def flat_map(self, function: type) -> Dataset[Any]: ...
    @overload
    def flat_map(self, function: Callable[[T_co], Iterable[U]]) -> Dataset[U]: ...
    def flat_map(self, function: Any) -> Dataset[Any]:
        """Replace each item with all those that `function` returns or yields for it."""
        return self._then("flat_map", {"function": _checked(function, "flat_map")})

    def filter(self, function: Callable[[T_co], object] | type) -> Dataset[T_co]:
        """Keep the items for which `function` returns something true."""
        return self._then("filter", {"function": _checked(function, "filter")})

    def map_batches(
        self,
        function: Callable[[Any], Any] | type,
        size: int = 1024,
        *,
        format: Literal["list", "pyarrow"] = "list",
    ) -> Dataset[Any]:
        """Replace up to `size` items at a time with all those that `function` returns or yields.

        Args:
            function: It gets a list, or with `format="pyarrow"` a `RecordBatch`. It may then also
                return a `RecordBatch` or a `Table`, whose rows become dicts.
            size: The most items in a batch. A batch never spans two tasks.
            format: For "pyarrow" the items must be dicts. Straight after `read_parquet`, none are made.
        """
        _checked(function, "map_batches")
        size = _at_least(1, size, "size")
        if format not in ("list", "pyarrow"):
            raise ValueError(f'format must be "list" or "pyarrow", and is {format!r}')
        follows_user = self._node.calls_user
        if format == "list":
            return self._then("map_batches", {"function": function}, size=size, follows_user=follows_user)
        objects = {"function": ArrowFunction(function)}
        source = self._node
        if isinstance(source, Read) and source.fields.get("format") == "parquet":
            return Dataset(MapParquet(source, objects, size))
        return self._then("map_batches", objects, size=size, follows_user=follows_user)

    def reduce_by_key(self: Dataset[tuple[K, V]], function: Callable[[V, V], V]) -> Dataset[tuple[K, V]]:
        """Give each key of some `(key, value)` pairs with one value.

        `function` gets an earlier value and a later one, in any grouping, so it must be associative.
        With `operator.add`, `min` or `max`, numbers are combined without calling Python.
        """
        fold = next((name for native, name in NATIVE_FOLDS if function is native), "other")
        return self._then("reduce_by_key", {"function": _checked(function, "reduce_by_key")}, fold=fold)

    def group_by_key(
        self: Dataset[tuple[K, V]], order_by: Callable[[V], Any] | None = None
    ) -> Dataset[tuple[K, Sequence[V]]]:
        """Give each key of some `(key, value)` pairs with its values, as `(key, values)`.

        The values are a list, or `SpilledValues` if they are very many, so they may exceed memory. They
        keep their order, unless `order_by` gives what to sort them by.
        """
        return self._then("group_by_key", {"order_by": _optional(order_by, "group_by_key")})

    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, W]], how: Literal["inner"] = "inner"
    ) -> Dataset[tuple[K, tuple[V, W]]]: ...
    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, W]], how: Literal["left"]
    ) -> Dataset[tuple[K, tuple[V, W | None]]]: ...
    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, W]], how: Literal["full"]
    ) -> Dataset[tuple[K, tuple[V | None, W | None]]]: ...
    @overload
    def join(
        self: Dataset[tuple[K, V]], other: Dataset[tuple[K, W]], how: Literal["semi", "anti"]
    ) -> Dataset[tuple[K, V]]: ...
    def join(self, other: Dataset[Any], how: str = "inner") -> Dataset[Any]:
        """Match two sets of `(key, value)` pairs, as `(key, (left, right))`.

        Args:
            other: The right side. Put the smaller set here.
            how: "left" and "full" also give the pairs without a match, with `None` for the other side.
                "semi" and "anti" give this set's own pairs whose key is, or is not, in `other`.
        """
        if how not in JOINS:
            raise ValueError(f"how must be one of {', '.join(JOINS)}, and is {how!r}")
        return self._with(other, "join", how=how)

    def distinct(self) -> Dataset[T_co]:
        """Give each different item once. Of equal ones, the first is kept."""
        return self._then("distinct")

    def sort_by(self, key: Callable[[T_co], Any] | None = None, reverse: bool = False) -> Dataset[T_co]:
        """Sort the items as `sorted` does. Equals keep their order."""
        return self._then("sort_by", {"key": _optional(key, "sort_by")}, reverse=bool(reverse))

    def top(self, n: int, key: Callable[[T_co], Any] | None = None) -> Dataset[T_co]:
        """Give the `n` greatest items, the greatest first. Of equals, the earlier wins."""
        return self._then("top", {"key": _optional(key, "top")}, count=_at_least(0, n, "n"))

    def union(self, other: Dataset[U]) -> Dataset[T_co | U]:
        """Give the items of this set, and then those of another."""
        return self._with(other, "union")

    def checkpoint(self, folder: Path | None = None) -> Dataset[T_co]:
        """Run the set now, and keep its items on disk for as long as the returned set is in use.

        Args:
            folder: Where to keep them. On a cluster it is required, and the coordinator must see it.
        """
        return Dataset(_running.checkpoint(self._node, folder))

    def collect(self) -> list[T_co]:
        """Run the set, and give its items. They may take up to 256 MiB as they are encoded."""
        return _running.collect(self._node)

    def take(self, n: int) -> list[T_co]:
        """Run the set, and give its first `n` items. Each task stops when it has that many."""
        return self._then("take", count=_at_least(0, n, "n")).collect()

    def count(self) -> int:
        """Run the set, and give the number of its items."""
        count: int = sum(self._then("count").collect())
        return count

    def write_lines(
        self,
        path: Path,
        *,
        columns: Sequence[str] | None = None,
        partition_by: Names = None,
        overwrite: bool = False,
        compress: Compression = None,
    ) -> Summary:
        """Write each item as a line, as `str` gives it. A tuple or a list has tabs between its fields.

        The arguments are those of `write_csv`.
        """
        return self._write("lines", path, columns, partition_by, overwrite, compress)

    def write_json(
        self,
        path: Path,
        *,
        columns: Sequence[str] | None = None,
        partition_by: Names = None,
        overwrite: bool = False,
        compress: Compression = None,
    ) -> Summary:
        """Write each item as a line of JSON. The arguments are those of `write_csv`."""
        return self._write("json", path, columns, partition_by, overwrite, compress)

    def write_csv(
        self,
        path: Path,
        *,
        columns: Sequence[str] | None = None,
        partition_by: Names = None,
        overwrite: bool = False,
        compress: Compression = None,
    ) -> Summary:
        """Write each item as a row. All files have the same header.

        Dicts, dataclasses and named tuples name their columns. Others are column1, column2 and so on.

        Args:
            path: The output folder, or an s3:// URL. It appears whole or not at all.
            columns: The names of a tuple's fields, or the fields of a dict that are to be written. A
                name may have a type, as in "day:date".
            partition_by: The columns whose values name folders, as in `day=2024-02-29`.
            overwrite: Replace an earlier output, once the new one is complete.
            compress: How to compress the files.
        """
        return self._write("csv", path, columns, partition_by, overwrite, compress)

    def write_parquet(
        self,
        path: Path,
        *,
        columns: Sequence[str] | None = None,
        partition_by: Names = None,
        overwrite: bool = False,
        compress: Compression = None,
    ) -> Summary:
        """Write each item as a row of Parquet. The arguments are those of `write_csv`.

        A column has the type that holds all of its values exactly, unless `columns` gives it one.
        """
        return self._write("parquet", path, columns, partition_by, overwrite, compress)

    def _write(
        self,
        format: str,
        path: Path,
        columns: Names,
        partition_by: Names,
        overwrite: bool,
        compress: Compression,
    ) -> Summary:
        return _running.write(
            self._node, format, path, as_names(columns), as_names(partition_by), overwrite, compress
        )

    def __iter__(self) -> NoReturn:
        raise TypeError("a data set is lazy; loop over its .collect() or .take(n)")

    def __reduce__(self) -> NoReturn:
        raise TypeError("a function cannot use a data set; join with it, or use its .collect()")

    def __repr__(self) -> str:
        return f"<mr.Dataset: {self._node.operator}, not run yet>"
