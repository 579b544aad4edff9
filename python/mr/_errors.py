"""Carries an exception from an executor to the user, and words the engine's errors for Python."""

import binascii
import contextlib
import linecache
import pickle
import re
import reprlib
import sys
import traceback
from collections.abc import Sequence
from typing import Any

from . import _pickling

# A failed attempt's message goes on with these two parts.
TRACEBACK_MARK = "\nIn the executor:\n"
PICKLE_MARK = "\nPickled: "

MAX_SUMMARY_CHARACTERS = 500
MAX_TRACEBACK_CHARACTERS = 16_000
MAX_PICKLE_BYTES = 32_000

# What the engine's messages call things that have other names here.
PYTHON_NAMES = {
    "`--output-columns`": "`columns=`",
    "`Output::name_columns`": "`columns=`",
    "`--no-backups`": "`backups=False`",
    "pass --overwrite": "pass `overwrite=True`",
    "even --overwrite": "even `overwrite=True`",
    "drop --overwrite": "drop `overwrite=True`",
    ", `--split-lines` or `--whole-files`": " or `split_lines=`",
    "the same command": "the same program",
    "the job's program": "the job's Python process",
}
FLAGS = ("overwrite", "start_over", "keep_finished", "ragged")


class JobError(Exception):
    """A job has failed for another reason than an exception, such as a missing input or a crash."""


class RemoteTraceback(Exception):
    """The cause of an exception from an executor. It tells where that was raised, and for which item."""


def _show(item: object) -> str:
    short = reprlib.Repr()
    short.maxstring = short.maxother = short.maxlong = 200
    short.maxdict = short.maxlist = short.maxtuple = short.maxset = 20
    return _one_line(short.repr(item))


def _one_line(text: str) -> str:
    return re.sub(r"[\t\r\n]+", " ", _as_unicode(text[:MAX_SUMMARY_CHARACTERS]))


def _as_unicode(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def summarize(error: BaseException, item: Sequence[object]) -> str:
    """An exception in one line. `item` holds the item that caused it, if one did."""
    summary = _one_line(f"{type(error).__name__}: {error}")
    if isinstance(error, ModuleNotFoundError):
        return f"{summary} in {sys.executable}; install it there, or name it in `mr.configure(requirements=[...])`"
    return f"{summary}, for the item {_show(item[0])}" if item else summary


def is_transient(error: BaseException) -> bool:
    """Whether another attempt may well succeed. Repeating a task for a plain bug only wastes calls."""
    return isinstance(error, ConnectionError | TimeoutError | MemoryError)


def report(error: BaseException) -> str:
    """What a failed attempt's message ends with."""
    text = "".join(traceback.format_exception(error)).rstrip()[-MAX_TRACEBACK_CHARACTERS:]
    return (
        TRACEBACK_MARK
        + _as_unicode(text)
        + PICKLE_MARK
        + binascii.b2a_base64(_dump(error), newline=False).decode()
    )


class _WithoutInit:
    """Pickles an exception whose `__init__` does not take its `args`."""

    def __init__(self, error: BaseException, state: dict[str, Any]) -> None:
        self.parts = (type(error), error.args, state)

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self.parts


def _rebuild(cls: type[BaseException], args: tuple[Any, ...], state: dict[str, Any]) -> BaseException:
    error = cls.__new__(cls)
    error.args = args
    vars(error).update(state)
    return error


def _dump(error: BaseException) -> bytes:
    for form in (error, _WithoutInit(error, vars(error)), _WithoutInit(error, {})):
        with contextlib.suppress(Exception):
            pickled = _pickling.dump_item(form)
            if len(pickled) <= MAX_PICKLE_BYTES and str(pickle.loads(pickled)) == str(error):
                return pickled
    return b""


def flush_streams() -> None:
    """Show what a task has printed, since its process may be killed once it has ended."""
    sys.stdout.flush()
    sys.stderr.flush()


def _as_argument(option: re.Match[str]) -> str:
    name = option[1].replace("-", "_")
    value = "True" if name in FLAGS else (option[2] or "").strip()
    return f"`{name}={value}`"


def _reword(message: str) -> str:
    for theirs, ours in PYTHON_NAMES.items():
        message = message.replace(theirs, ours)
    return re.sub(r"[`']--([a-z-]+)( [^`'<]+)?(?: <\w+>)?[`']", _as_argument, message)


def _with_source(text: str) -> str:
    """Add the lines of code that an executor could not show, such as those of a notebook."""

    def add_line(frame: re.Match[str]) -> str:
        line = linecache.getline(frame[1], int(frame[2])).strip()
        return f"{frame[0]}    {line}\n" if line else frame[0]

    return re.sub(r'  File "(.*)", line (\d+), in .*\n(?!    )', add_line, text)


def from_engine(message: str, is_usage: bool) -> BaseException:
    """The exception to raise for a run that has failed."""
    place, mark, rest = message.partition(TRACEBACK_MARK)
    if not mark:
        return ValueError(_reword(message)) if is_usage else JobError(_reword(message))
    remote_traceback, _, rest = rest.rpartition(PICKLE_MARK)
    pickled, _, advice = rest.partition("\n")
    note = f"{place}\n{_reword(advice)}".rstrip()

    error = None
    with contextlib.suppress(Exception):
        error = pickle.loads(binascii.a2b_base64(pickled))
    # A function that calls `sys.exit` must not end the user's program.
    if not isinstance(error, Exception):
        error = JobError(note)
    else:
        # Python 3.10 does not show notes, so there the place is a part of the cause.
        error.__notes__ = [*getattr(error, "__notes__", []), note]
        if sys.version_info < (3, 11):
            remote_traceback += f"\n{note}"
    error.__cause__ = RemoteTraceback(f"\n{_with_source(remote_traceback)}")
    return error
