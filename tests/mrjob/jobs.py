"""Jobs written for Hadoop with mrjob. $JOB names the one to run."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mrjob.job import MRJob
from mrjob.step import MRStep

Pairs = Iterator[tuple[Any, Any]]


class Frequencies(MRJob):  # type: ignore[misc]
    """Lists the words that occur equally often: three steps, a combiner, side data and counters."""

    FILES = ("stop_words.txt",)

    def steps(self) -> list[MRStep]:
        return [
            MRStep(mapper_init=self.load, mapper=self.split, combiner=self.add, reducer=self.add),
            MRStep(mapper=self.swap),
            MRStep(reducer=self.collect, jobconf={"mapreduce.job.reduces": 3}),
        ]

    def load(self) -> None:
        self.stop_words = set(Path("stop_words.txt").read_text().split())

    def split(self, _: None, line: str) -> Pairs:
        for word in line.split():
            self.increment_counter("test", "stopped" if word in self.stop_words else "kept")
            if word not in self.stop_words:
                yield word, 1

    def add(self, word: str, counts: Iterator[int]) -> Pairs:
        yield word, sum(counts)

    def swap(self, word: str, count: int) -> Pairs:
        yield count, word

    def collect(self, count: int, words: Iterator[str]) -> Pairs:
        self.increment_counter("test", "frequencies")
        yield count, sorted(words)


class SortedValues(MRJob):  # type: ignore[misc]
    """Lists the words of each length, in the order in which they arrive."""

    SORT_VALUES = True

    def jobconf(self) -> dict[str, int]:
        return {"mapreduce.job.reduces": 2}

    def mapper(self, _: None, line: str) -> Pairs:
        for word in line.split():
            yield len(word), word

    def reducer(self, length: int, words: Iterator[str]) -> Pairs:
        yield length, list(words)


class Failing(MRJob):  # type: ignore[misc]
    def mapper(self, _: None, line: str) -> Pairs:
        raise ValueError("this job cannot succeed")


if __name__ == "__main__":
    globals()[os.environ["JOB"]].run()
