"""Seeded random flows, each compared with the same steps in plain Python."""

import collections
import functools
import json
import operator
import random
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

import mr

Pairs = list[tuple[Any, int]]
# A set, and the items that it must have, in order.
Both = tuple[mr.Dataset[Any], Pairs]
KEYS: list[Callable[[int], Any]] = [
    int,
    str,
    float,
    lambda n: (n % 3, str(n)),
    lambda n: n * 2**70,
    lambda n: None,
]


def source(rng: random.Random) -> Both:
    pairs = [(rng.randrange(20), rng.randrange(-99, 99)) for _ in range(rng.choice([0, 1, 30, 300]))]
    if rng.random() < 0.5:
        return mr.from_items(pairs), pairs
    path = Path(f"{rng.random()}.jsonl")
    path.write_text("".join(json.dumps(pair) + "\n" for pair in pairs))
    return mr.read_json(path).map(tuple), pairs


def groups(pairs: Pairs) -> dict[Any, list[int]]:
    found = collections.defaultdict(list)
    for key, value in pairs:
        found[key].append(value)
    return dict(found)


def in_order(data: mr.Dataset[Any], pairs: Pairs) -> Both:
    """The order after a shuffle is unspecified, so this gives it one."""
    return data.sort_by(repr), sorted(pairs, key=repr)


def weigh(values: Any) -> int:
    return sum(place * (value or 7) for place, value in enumerate(values, 1))


def join(rng: random.Random, data: mr.Dataset[Any], pairs: Pairs) -> Both:
    other, other_pairs = source(rng)
    other, other_pairs = other.top(25), sorted(other_pairs, reverse=True)[:25]
    right = groups(other_pairs)
    how: Any = rng.choice(["inner", "left", "full", "semi", "anti"])
    joined = data.join(other, how=how)
    if how in ("semi", "anti"):
        return in_order(joined, [pair for pair in pairs if (pair[0] in right) == (how == "semi")])
    missing = [] if how == "inner" else [None]
    expected = [(key, weigh((value, match))) for key, value in pairs for match in right.get(key, missing)]
    if how == "full":
        left = groups(pairs)
        expected += [(key, weigh((None, value))) for key, value in other_pairs if key not in left]
    return in_order(joined.map(lambda pair: (pair[0], weigh(pair[1]))), expected)


def step(rng: random.Random, data: mr.Dataset[Any], pairs: Pairs) -> Both:
    n = rng.randrange(2, 9)
    match rng.randrange(13):
        case 0:
            key = rng.choice(KEYS)
            return data.map(lambda p: (key(p[1] % n), p[1])), [(key(value % n), value) for _, value in pairs]
        case 1:
            return data.filter(lambda p: p[1] % n), [pair for pair in pairs if pair[1] % n]
        case 2:
            return data.flat_map(lambda p: [p] * (p[1] % 3)), [p for p in pairs for _ in range(p[1] % 3)]
        case 3:
            return data.map_batches(lambda batch: [(k, -v) for k, v in batch], n), [(k, -v) for k, v in pairs]
        case 4:
            folds: list[Callable[[int, int], int]] = [operator.add, min, max, lambda _, later: later]
            fold = rng.choice(folds)
            totals = [(key, functools.reduce(fold, values)) for key, values in groups(pairs).items()]
            return in_order(data.reduce_by_key(fold), totals)
        case 5:
            order = rng.choice([None, lambda value: value % n])
            weights = [(k, weigh(sorted(v, key=order) if order else v)) for k, v in groups(pairs).items()]
            return in_order(data.group_by_key(order_by=order).map(lambda g: (g[0], weigh(g[1]))), weights)
        case 6:
            return join(rng, data, pairs)
        case 7:
            return in_order(data.distinct(), list(dict.fromkeys(pairs)))
        case 8:
            down = rng.random() < 0.5
            return data.sort_by(lambda p: p[1] % n, down), sorted(pairs, key=lambda p: p[1] % n, reverse=down)
        case 9:
            greatest = sorted(pairs, key=lambda p: p[1], reverse=True)[: 5 * n]
            return data.top(5 * n, key=lambda p: p[1]), greatest
        case 10:
            other, other_pairs = rng.choice([source(rng), (data, pairs)])
            return data.union(other), pairs + other_pairs
        case 11:

            async def shifted(pair: tuple[Any, int]) -> tuple[Any, int]:
                return pair[0], pair[1] + n

            return data.map(shifted), [(key, value + n) for key, value in pairs]
        case _:
            return data.checkpoint(), pairs


@pytest.mark.parametrize("seed", range(40))
def test_a_random_flow_agrees_with_plain_python(seed: int) -> None:
    rng = random.Random(seed)
    with mr.configure(reducers=rng.choice([None, 1, 3]), split_size=rng.choice([None, 500])):
        data, pairs = source(rng)
        for _ in range(rng.randint(1, 6)):
            data, pairs = step(rng, data, pairs)
        assert repr(data.collect()) == repr(pairs)
