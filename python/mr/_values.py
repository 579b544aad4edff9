"""The values of a key, when they are too many for a list."""

import bisect
import os
import weakref
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar, overload

from . import _native

T = TypeVar("T")


class SpilledValues(Sequence[T]):
    """What `group_by_key` gives in place of a list for a key with very many values.

    They are kept in a scratch file. You may index them, take their `len`, and loop over them any number
    of times. Pickled or shuffled, they become a list.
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
        return f"<{len(self)} values>"
