import collections
import dataclasses
import datetime
import enum
import math
import operator
import random
import uuid
from decimal import Decimal
from fractions import Fraction
from typing import Any

import pytest

import mr

Point = collections.namedtuple("Point", "x y")


class Level(enum.IntEnum):
    LOW = 1


class Word(str):
    pass


@dataclasses.dataclass(frozen=True, order=True)
class Version:
    major: int
    minor: int


def numbers(seed: int) -> list[Any]:
    rng = random.Random(seed)
    found: list[Any] = [
        0,
        -0.0,
        False,
        True,
        math.inf,
        -math.inf,
        Decimal("Infinity"),
        5e-324,
        Decimal("1e-400"),
    ]
    for bits in (0, 3, 52, 53, 54, 62, 63, 64, 127, 1000, 1024, 2000):
        for _ in range(12):
            whole = rng.choice([1, -1]) * (2**bits + rng.randint(-3, 3))
            found += [whole, Decimal(whole), whole + Fraction(rng.randint(-4, 4), rng.randint(1, 5))]
            if bits < 1024:
                found += [float(whole), whole / 3]
    rng.shuffle(found)
    return found


def typed(values: Any) -> list[str]:
    return [repr(value) for value in values]


@pytest.mark.parametrize("seed", range(3))
def test_numbers_of_all_types_compare_exactly(seed: int) -> None:
    items = numbers(seed)
    data = mr.from_items(items)
    assert typed(data.sort_by().collect()) == typed(sorted(items))
    assert typed(data.sort_by(reverse=True).collect()) == typed(sorted(items, reverse=True))
    assert sorted(typed(data.distinct().collect())) == sorted(typed(dict.fromkeys(items)))


def test_equal_keys_meet_and_the_first_is_kept() -> None:
    noon = datetime.datetime(2024, 1, 1, 12, tzinfo=datetime.timezone.utc)
    keys = [
        *(
            True,
            1,
            1.0,
            Level.LOW,
            2.0,
            2,
            "1",
            b"1",
            Word("a"),
            "a",
            "\ud800",
            "",
            None,
            (),
            ((),),
            2**63 - 1,
        ),
        *(
            Point(1, "a\0"),
            (1.0, "a\0"),
            (1, "a"),
            (-(2**60) - 1, b"\1", None),
            frozenset({1, 9}),
            frozenset({9.0, 1}),
        ),
        *(noon, noon.astimezone(datetime.timezone(datetime.timedelta(hours=2))), noon.replace(tzinfo=None)),
        *(
            noon.date(),
            noon.time(),
            datetime.timedelta(1),
            uuid.UUID(int=1),
            Version(1, 2),
            Version(1, 2),
            (1, 2),
        ),
    ]
    expected = sorted(typed(collections.Counter(keys).items()))
    pairs = mr.from_items(keys).map(lambda key: (key, 1))
    assert sorted(typed(pairs.reduce_by_key(operator.add).collect())) == expected
    for groups in (pairs.group_by_key(), pairs.group_by_key(order_by=abs)):
        assert sorted(typed((key, len(values)) for key, values in groups.collect())) == expected
    joined = pairs.join(mr.from_items([(1.0, "one")]))
    assert sorted(typed(key for key, _ in joined.collect())) == sorted(typed(keys[:4]))


def test_dicts_and_lists_are_equal_by_their_contents() -> None:
    items = [{"a": 1, "b": [2]}, {"b": [2], "a": 1.0}, [1], (1,), {"a": 1}]
    assert sorted(typed(mr.from_items(items).distinct().collect())) == sorted(typed(items[:1] + items[2:]))


@pytest.mark.parametrize(
    "items",
    [
        ["b", "", "a\0", "a", "é", "\U0001f600", "\ud800", "\uffff", "a\1"],
        [(1, "b"), (1,), (), (0.5, "z"), (1, "a", 0), Point(1, "ab")],
        [[2], [1, 2], [], [1]],
        [datetime.date(2024, 1, 2), datetime.date(1, 1, 1), datetime.date(2024, 1, 1)],
        [Version(2, 0), Version(1, 10), Version(1, 9)],
    ],
)
def test_values_sort_as_in_python(items: list[Any]) -> None:
    assert mr.from_items(items).sort_by().collect() == sorted(items)
    assert mr.from_items(items).top(2).collect() == sorted(items, reverse=True)[:2]


def test_other_keys_are_refused_by_name() -> None:
    class Caseless(str):
        def __eq__(self, other: object) -> bool:
            return self.lower() == str(other).lower()

    with pytest.raises(TypeError, match="Caseless cannot be a key"):
        mr.from_items([Caseless("a")]).distinct().count()
    with pytest.raises(TypeError, match="object cannot be a key"):
        mr.from_items([((1, object()), 1)]).group_by_key().count()
    with pytest.raises(ValueError, match="nan cannot be a key"):
        mr.from_items([math.nan]).sort_by().count()
    with pytest.raises(TypeError, match="cannot sort by a value of the type dict"):
        mr.from_items([{}]).sort_by().count()


def test_classes_with_one_name_are_told_apart() -> None:
    def make() -> Any:
        @dataclasses.dataclass(frozen=True)
        class Id:
            number: int

        return Id

    first, second = make(), make()
    items = [first(1), second(1), first(1), second(1)]
    for data in (mr.from_items(items), mr.from_items(items).checkpoint()):
        assert collections.Counter(data.distinct().collect()) == {first(1): 1, second(1): 1}
    with pytest.raises(TypeError, match="each executor makes that class anew"):
        mr.from_items([1, 1]).map(lambda number: make()(number)).distinct().count()
    with pytest.raises(ValueError, match="different classes named"):
        mr.from_items(items[:1]).checkpoint().union(mr.from_items(items[1:2]).checkpoint()).count()


def test_counters_and_ordered_dicts_are_keys() -> None:
    different = [
        collections.Counter("aab"),
        collections.OrderedDict(x=1, y=2),
        collections.OrderedDict(y=2, x=1),
    ]
    repeats = [collections.Counter(b=1, a=2, c=0), {"a": 2, "b": 1}, collections.OrderedDict(x=1.0, y=2)]
    assert sorted(typed(mr.from_items([*different, *repeats]).distinct().collect())) == sorted(
        typed(different)
    )
