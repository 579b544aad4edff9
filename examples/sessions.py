"""Cut each user's events into sessions, and write them as Parquet by day: sessions.py EVENTS OUTPUT

The events are JSON Lines with a `user`, and a `time` such as "2024-02-29T23:59:58".
"""

import sys
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

import mr

LONGEST_PAUSE = timedelta(minutes=30)


def sessions(group: tuple[str, Sequence[str]]) -> Iterator[dict[str, Any]]:
    user, times = group
    session: dict[str, Any] = {}
    for time in map(datetime.fromisoformat, times):
        if session and time - session["end"] > LONGEST_PAUSE:
            yield session
            session = {}
        if not session:
            session = {"day": time.date(), "user": user, "start": time, "end": time, "events": 0}
        session["end"] = time
        session["events"] += 1
    yield session


(
    mr.read_json(sys.argv[1])
    .map(lambda event: (event["user"], event["time"]))
    .group_by_key(order_by=lambda time: time)
    .flat_map(sessions)
    .write_parquet(sys.argv[2], partition_by="day")
)
