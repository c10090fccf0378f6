"""Reads the records that cyclebench/regions/store.h and tally.h lay out.

They may come from a program that died in the middle of a write, or that wrote over its own memory.
"""

import math
import struct
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from cyclebench.regions.sums import BUCKETS, ROWS, EventSums, RegionSums, bucket_of

VERSION = 1
CHUNK, TALLY, ROW, EVENT = 1, 2, 3, 4

_HEAD = struct.Struct("=IIQII")
_BODIES = {
    CHUNK: struct.Struct("=3Q"),
    TALLY: struct.Struct("=Q6dQ"),
    ROW: struct.Struct(f"={1 + BUCKETS}Q"),
    EVENT: struct.Struct("=4Q4d"),
}


class Record(NamedTuple):
    kind: int
    owner: int
    text: str
    numbers: tuple[float, ...]


def read_records(data: bytes) -> Iterator[Record]:
    """Raises ValueError at the first one that is damaged."""
    at = 0
    while at + _HEAD.size <= len(data):
        kind, size, owner, text_offset, text_bytes = _HEAD.unpack_from(data, at)
        if not kind:
            return
        body = _BODIES.get(kind)
        if not body or not max(_HEAD.size + body.size, text_offset + text_bytes) <= size <= len(data) - at:
            raise ValueError("a record is damaged")
        numbers = body.unpack_from(data, at + _HEAD.size)
        if not all(map(math.isfinite, numbers)) or (kind == ROW and numbers[0] >= ROWS):
            raise ValueError("a record is damaged")
        text = data[at + text_offset : at + text_offset + text_bytes]
        yield Record(kind, owner, text.decode(errors="backslashreplace"), numbers)
        at += size


def add_records(regions: dict[str, RegionSums], records: Iterable[Record]) -> int:
    """Add the records of one store to `regions`, by name. Returns how many entries they hold."""
    owners: dict[int, RegionSums] = {}
    entries = 0
    for kind, owner, text, numbers in sorted(records, key=lambda record: record.kind):
        if kind == TALLY:
            sequence, last_ns, total_ns, min_ns, max_ns, overhead_ns, fixed_overhead_ns, live = numbers
            if live:
                sums = regions.setdefault(text, RegionSums())
                if count := int(sequence) // 2:
                    owners[owner] = sums
                    entries += count
                    sums.count += count
                    sums.buckets[bucket_of(last_ns)] += 1
                    sums.total_ns += total_ns
                    sums.overhead_ns += overhead_ns + count * fixed_overhead_ns
                    sums.min_ns, sums.max_ns = min(sums.min_ns, min_ns), max(sums.max_ns, max_ns)
        elif kind == ROW and owner in owners:
            first = int(numbers[0]) * BUCKETS
            owners[owner].buckets.update({at: int(n) for at, n in enumerate(numbers[1:], first) if n})
        elif kind == EVENT and owner in owners and not text:
            owners[owner].on_cpu_ns += numbers[4]
        elif kind == EVENT and owner in owners:
            _add_event(owners[owner], text, numbers)
    return entries


def _add_event(region: RegionSums, text: str, numbers: tuple[float, ...]) -> None:
    scope, entries, suspended, unread = map(int, numbers[:4])
    if entries or suspended or unread:
        name, _, reason = text.partition("\0")
        total, overhead, enabled_ns, running_ns = numbers[4:]
        scopes = {scope} if entries else set()
        sums = EventSums(entries, total, overhead, enabled_ns, running_ns, suspended, unread, scopes, reason)
        region.events.setdefault(name, EventSums()).add(sums)
