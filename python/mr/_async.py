"""Runs an `async` function on many items at once.

The loop has a thread of its own, so that calls go on, and meet their timeouts, while other steps run.
"""

import collections
import contextlib
import dataclasses
import functools
import os
import queue
import threading
from collections.abc import Awaitable, Callable, Coroutine
from typing import TYPE_CHECKING, Any

from . import _executor

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

    Call = tuple[Any, Future[Any]]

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
        function = _start(_build(self.function)).result()
        return lambda: Window(function, bound)


async def _build(function: Any) -> Any:
    return _executor.build(function)


@functools.cache
def _loop() -> "asyncio.AbstractEventLoop":
    """The executor's one loop, so that connections last from task to task."""
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=_keep_running, args=(loop,), name="mr-async", daemon=True).start()
    return loop


def _keep_running(loop: "asyncio.AbstractEventLoop") -> None:
    while True:
        # These two stop the loop, besides failing the call that raised them.
        with contextlib.suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _start(coroutine: Coroutine[Any, Any, Any]) -> "Future[Any]":
    import asyncio

    return asyncio.run_coroutine_threadsafe(coroutine, _loop())


class Window:
    """The calls that have started and whose results have not been taken."""

    def __init__(self, function: Callable[[Any], Awaitable[Any]], bound: int) -> None:
        self.function = function
        self.bound = bound
        self.calls: collections.deque[Call] = collections.deque()
        self.ends: queue.SimpleQueue[Future[Any]] = queue.SimpleQueue()
        # The calls whose ends have not been taken from that queue.
        self.running = 0
        # Only the loop's thread uses these.
        self.tasks: set[asyncio.Task[Any]] = set()

    def add(self, item: Any) -> "list[Call]":
        """Start a call, and wait until there is room for another. Give the first calls that have ended."""
        future = _start(self._call(item))
        future.add_done_callback(self.ends.put)
        self.calls.append((item, future))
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
        if self.running:
            _start(self._cancel_tasks())
        self.finish()

    async def _call(self, item: Any) -> Any:
        import asyncio

        task = asyncio.current_task()
        assert task is not None
        self.tasks.add(task)
        try:
            return await self.function(item)
        finally:
            self.tasks.remove(task)

    async def _cancel_tasks(self) -> None:
        for task in self.tasks:
            task.cancel()

    def _wait_for_an_end(self) -> None:
        self.ends.get()
        self.running -= 1

    def _take_ended(self) -> "list[Call]":
        ended = []
        while self.calls and self.calls[0][1].done():
            ended.append(self.calls.popleft())
        return ended
