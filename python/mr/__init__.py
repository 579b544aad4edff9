"""Run Python functions over files, on every core of this machine or across many machines.

    import mr, operator

    (mr.read_json("events/")
       .filter(lambda e: e["kind"] != "click")
       .map(lambda e: (e["user"], e["cents"]))
       .reduce_by_key(operator.add)
       .write_csv("totals"))

A data set is lazy, and a result such as `collect` or `write_csv` runs it.
"""

from ._dataset import Dataset
from ._errors import JobError
from ._native import VERSION as __version__
from ._running import Summary
from ._settings import configure
from ._sources import from_items, read_csv, read_files, read_json, read_lines, read_parquet
from ._values import SpilledValues

__all__ = [
    "Dataset",
    "JobError",
    "SpilledValues",
    "Summary",
    "__version__",
    "configure",
    "from_items",
    "read_csv",
    "read_files",
    "read_json",
    "read_lines",
    "read_parquet",
]
