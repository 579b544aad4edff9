"""Hands a function its items as pyarrow batches."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from . import _executor


@dataclasses.dataclass
class ArrowFunction(_executor.Lazy):
    """A function on batches of up to `size` rows. It is given a list of dicts, or a block of Parquet."""

    function: Any
    size: int

    def build(self) -> Callable[[list[Any] | bytes], Iterator[Any]]:
        import pyarrow

        function = _executor.build(self.function)

        def call(rows: list[Any] | bytes) -> Iterator[Any]:
            if isinstance(rows, bytes):
                block = pyarrow.ipc.open_stream(rows).read_next_batch()
            else:
                block = pyarrow.RecordBatch.from_struct_array(pyarrow.array(rows))
            for start in range(0, len(block), self.size):
                result = function(block.slice(start, self.size))
                yield from result.to_pylist() if hasattr(result, "to_pylist") else result

        return call
