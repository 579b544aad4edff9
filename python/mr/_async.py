"""Runs an `async` function on many items at once."""

import collections
import dataclasses
import functools
import os
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from . import _executor

if TYPE_CHECKING:
    import asyncio

    Call = tuple[Any, asyncio.Task[Any]]

# Results leave in order. Behind a slow call, this many times the bound may have ended and wait.
WAITING_FACTOR = 4


@dataclasses.dataclass
class AsyncFunction(_executor.Lazy):
    """An `async` function, of which a worker's slots together run `concurrency` calls at once."""

    function: Any
    concurrency: int

    def build(self) -> Callable[[], "Window"]:
        bound = max(1, self.concurrency // int(os.environ["MR_SLOTS"]))
        # A class may make a client that needs the loop in which it will be used.
        function = _loop().run_until_complete(_build(self.function))
        return lambda: Window(function, bound)


async def _build(function: Any) -> Any:
    return _executor.build(function)


@functools.cache
def _loop() -> "asyncio.AbstractEventLoop":
    """The executor's one loop, so that connections last from task to task."""
    import asyncio

    return asyncio.new_event_loop()


class Window:
    """The calls that have started and whose results have not been taken."""

    def __init__(self, function: Callable[[Any], Awaitable[Any]], bound: int) -> None:
        self.function = function
        self.bound = bound
        self.calls: collections.deque[Call] = collections.deque()
        self.running = 0
        self.is_waiting = False

    def add(self, item: Any) -> "list[Call]":
        """Start a call, and wait until there is room for another. Give the first calls that have ended."""
        task = _loop().create_task(self._call(item))
        task.add_done_callback(self._note_end)
        self.calls.append((item, task))
        self.running += 1
        ended = self._take_ended()
        while self.running >= self.bound or len(self.calls) >= WAITING_FACTOR * self.bound:
            self._wait_for_an_end()
            ended += self._take_ended()
        return ended

    def finish(self) -> "list[Call]":
        """Wait for all calls, and give them."""
        while self.running:
            self._wait_for_an_end()
        return self._take_ended()

    def cancel(self) -> None:
        """End the calls whose results are no longer wanted."""
        for _, task in self.calls:
            task.cancel()
        self.finish()

    async def _call(self, item: Any) -> Any:
        return await self.function(item)

    def _note_end(self, task: "asyncio.Task[Any]") -> None:
        self.running -= 1
        # Otherwise asyncio would complain of the exceptions of calls that are dropped.
        if not task.cancelled():
            task.exception()
        if self.is_waiting:
            _loop().stop()

    def _wait_for_an_end(self) -> None:
        self.is_waiting = True
        try:
            _loop().run_forever()
        finally:
            self.is_waiting = False

    def _take_ended(self) -> "list[Call]":
        ended = []
        while self.calls and self.calls[0][1].done():
            ended.append(self.calls.popleft())
        return ended
