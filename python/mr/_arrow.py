"""Hands a function its items as pyarrow batches."""

import dataclasses
from collections.abc import Callable
from typing import Any

from . import _executor

# A list of dicts, or else a block of Parquet as a stream of Arrow's, with a first row and a number of rows.
Rows = list[Any] | tuple[bytes, int, int]


@dataclasses.dataclass
class ArrowFunction(_executor.Lazy):
    """A function that takes a `RecordBatch`, and may return one or a `Table`."""

    function: Any

    def build(self) -> Callable[[Rows], Any]:
        import pyarrow

        function = _executor.build(self.function)

        def call(rows: Rows) -> Any:
            if isinstance(rows, list):
                batch = pyarrow.RecordBatch.from_struct_array(pyarrow.array(rows))
            else:
                block, start, count = rows
                batch = pyarrow.ipc.open_stream(block).read_next_batch().slice(start, count)
            result = function(batch)
            return result.to_pylist() if hasattr(result, "to_pylist") else result

        return call
