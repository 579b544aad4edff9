"""Where a data set's items come from."""

import os
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeVar

from ._dataset import Dataset, as_names
from ._plan import Node, Read
from ._settings import Path

T = TypeVar("T")
Paths = Path | Iterable[Path]


def _as_list(paths: Paths) -> list[str]:
    listed = [os.fspath(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not listed:
        raise ValueError("name at least one file, folder or pattern to read")
    return listed


def read_lines(paths: Paths, *, encoding: str | None = None, skip_lines: int | None = None) -> Dataset[str]:
    """Each line of some text files, without its line end.

    Args:
        paths: A file, a folder, a pattern or an s3:// URL, or several. Files may be compressed.
        encoding: That of files without a byte-order mark. The default is UTF-8.
        skip_lines: Lines to pass over at the start of each file.
    """
    return Dataset(Read("lines", _as_list(paths), {"encoding": encoding, "skip_lines": skip_lines}))


def read_json(paths: Paths, *, encoding: str | None = None, skip_lines: int | None = None) -> Dataset[Any]:
    """Each line of JSON Lines, as `json.loads` gives it. The arguments are those of `read_lines`."""
    return Dataset(Read("json", _as_list(paths), {"encoding": encoding, "skip_lines": skip_lines}))


def read_csv(
    paths: Paths,
    *,
    columns: Sequence[str] | None = None,
    delimiter: str | None = None,
    quotes: Literal["doubled", "backslash", "none"] | None = None,
    ragged: bool | None = None,
    encoding: str | None = None,
    skip_lines: int | None = None,
) -> Dataset[dict[str, Any]]:
    """Each row of CSV or TSV, as a dict from the names in its file's header to text.

    Args:
        paths: As for `read_lines`.
        columns: The only columns to give.
        delimiter: What stands between fields. The default is a comma in .csv files, and else a tab.
        quotes: How a quote is written within a quoted field.
        ragged: Accept rows with fewer or more fields than the header. A missing field is `None`.
        encoding: As for `read_lines`.
        skip_lines: Lines to pass over before the header.
    """
    reading = {
        "delimiter": delimiter,
        "quotes": quotes,
        "ragged": ragged,
        "encoding": encoding,
        "skip_lines": skip_lines,
    }
    return Dataset(Read("table", _as_list(paths), reading, as_names(columns)))


def read_parquet(paths: Paths, *, columns: Sequence[str] | None = None) -> Dataset[dict[str, Any]]:
    """Each row of Parquet, as a dict. A folder named `column=value` adds a column of text.

    Args:
        paths: As for `read_lines`.
        columns: The only columns to read.
    """
    return Dataset(Read("parquet", _as_list(paths), {}, as_names(columns)))


def read_files(paths: Paths) -> Dataset[tuple[str, bytes]]:
    """The name of each file, with its bytes as they are stored."""
    return Dataset(Read("files", _as_list(paths), {}))


def from_items(items: Iterable[T]) -> Dataset[T]:
    """The items of an iterable. They travel with the job, so keep large data in files."""
    if isinstance(items, str | bytes | os.PathLike):
        raise TypeError(
            f"from_items takes a list of items, and not one {type(items).__name__}; read a file with "
            "mr.read_lines(path), or put a single item in a list"
        )
    listed = list(items)
    return Dataset(Node("from_items", objects={"items": listed}, len=len(listed)))
