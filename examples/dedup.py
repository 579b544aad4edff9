"""Drop exact and near duplicates from JSON Lines with an `id` and a `text`: dedup.py CORPUS OUTPUT"""

import hashlib
import sys
from array import array
from collections.abc import Iterator
from typing import Any

import mr

# Two texts very likely share a band if over 80% of their runs of five words are the same.
BANDS, ROWS, WORDS = 16, 8, 5


def digest(document: dict[str, Any]) -> bytes:
    return hashlib.sha256(document["text"].encode()).digest()


def bands(document: dict[str, Any]) -> Iterator[tuple[tuple[int, bytes], Any]]:
    """Cut the text's MinHash into bands, and give each with the document's id."""
    words = document["text"].lower().split()
    runs = {" ".join(words[at : at + WORDS]) for at in range(max(1, len(words) - WORDS + 1))}
    hashes = [array("I", hashlib.shake_128(run.encode()).digest(4 * BANDS * ROWS)) for run in runs]
    least = array("I", map(min, zip(*hashes)))
    for band in range(BANDS):
        yield (band, least[band * ROWS : (band + 1) * ROWS].tobytes()), document["id"]


by_text = mr.read_json(sys.argv[1]).map(lambda document: (digest(document), document))
unique = by_text.reduce_by_key(lambda first, _: first).map(lambda pair: pair[1])
alike = unique.flat_map(bands).group_by_key(order_by=lambda id: id)
copies = alike.flat_map(lambda group: ((id, None) for id in group[1][1:]))
kept = unique.map(lambda document: (document["id"], document)).join(copies, how="anti")
kept.map(lambda pair: pair[1]).write_json(sys.argv[2])
