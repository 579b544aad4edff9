"""The values of a key, when they are too many for a list."""

import bisect
import functools
import operator
import os
import reprlib
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar, overload

from . import _native

T = TypeVar("T")


class SpilledValues(Sequence[T]):
    """What `group_by_key` gives in place of a list for a key with very many values.

    They are kept in a scratch file. You may index them, take their `len`, and loop over them any number
    of times. They compare and print as their list does. Added, pickled or shuffled, they become a list.
    """

    def __init__(self, folder: str) -> None:
        import tempfile

        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        # Where each piece starts, in the file and among the values, and where one more would.
        self._offsets = [0]
        self._starts = [0]
        self._last_read: tuple[int, list[T]] = (-1, [])

    def _add(self, piece: bytes, count: int) -> None:
        self._file.write(piece)
        self._file.flush()
        self._offsets.append(self._offsets[-1] + len(piece))
        self._starts.append(self._starts[-1] + count)

    def _piece(self, number: int) -> list[T]:
        if self._last_read[0] != number:
            start, end = self._offsets[number : number + 2]
            self._last_read = (number, _native.decode_all(os.pread(self._file.fileno(), end - start, start)))
        return self._last_read[1]

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[T]:
        for number in range(len(self._starts) - 1):
            yield from self._piece(number)

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        position = range(len(self))[index]
        number = bisect.bisect_right(self._starts, position) - 1
        return self._piece(number)[position - self._starts[number]]

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (), None, iter(self)

    def __repr__(self) -> str:
        return f"[{', '.join(map(repr, self))}]"

    def _compare(self, other: object, compare: Callable[[Any, Any], Any]) -> Any:
        """The first values that differ decide, and otherwise the lengths do."""
        if not isinstance(other, list | SpilledValues):
            return NotImplemented
        for own, others in zip(self, other, strict=False):
            if own is not others and own != others:
                return compare(own, others)
        return compare(len(self), len(other))

    def __eq__(self, other: object) -> Any:
        return self._compare(other, operator.eq)

    def __lt__(self, other: object) -> Any:
        return self._compare(other, operator.lt)

    def __le__(self, other: object) -> Any:
        return self._compare(other, operator.le)

    def __gt__(self, other: object) -> Any:
        return self._compare(other, operator.gt)

    def __ge__(self, other: object) -> Any:
        return self._compare(other, operator.ge)

    def __add__(self, other: Sequence[T]) -> list[T]:
        return [*self, *other] if isinstance(other, list | SpilledValues) else NotImplemented

    def __radd__(self, other: list[T]) -> list[T]:
        return [*other, *self] if isinstance(other, list) else NotImplemented

    def __mul__(self, count: int) -> list[T]:
        return list(self) * count

    __rmul__ = __mul__

    def copy(self) -> list[T]:
        """The values as a list."""
        return list(self)


# `reprlib` finds this by the type's name. With it, a message that shows an item reads only a few values.
reprlib.Repr.repr_SpilledValues = reprlib.Repr.repr_list  # type: ignore[attr-defined]


@functools.cache
def immutable_types() -> frozenset[type]:
    """The types whose values need no copy while they wait, beside numbers and strings."""
    from datetime import date, datetime, time, timedelta
    from decimal import Decimal

    return frozenset({SpilledValues, complex, frozenset, range, date, datetime, time, timedelta, Decimal})
